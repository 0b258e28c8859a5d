import CDirectSystem
import DirectHTTPCore

/// What `stat` says.
package struct FileStatus: Sendable {
    /// Does not depend on the path or link by which a file is reached.
    package struct Identity: Hashable, Sendable {
        fileprivate let device: UInt64
        fileprivate let inode: UInt64
    }

    package let isRegular: Bool
    package let isDirectory: Bool
    package let size: Int
    /// The permissions, with the set-ID and sticky bits.
    package let mode: Int
    package let modified: (seconds: UnixTime, nanoseconds: Int)
    package let identity: Identity
    let owner: UInt32
    let group: UInt32
    let linkCount: Int

    package var isOwnedByThisUser: Bool { owner == geteuid() }

    package init(of path: String, followsLinks: Bool = true) throws(SystemError) {
        // By its path, Darwin gives a descriptor's file the device number of `/dev`.
        let number = path == "/dev/stdin" ? 0 : path.hasPrefix("/dev/fd/") ? Int32(path.dropFirst(8)) : nil
        if followsLinks, let number, direct_is_open(number) {
            try self.init { fstat(number, $0) }
        } else {
            try self.init { followsLinks ? stat(path.systemPath, $0) : lstat(path.systemPath, $0) }
        }
    }

    init(_ call: (UnsafeMutablePointer<stat>) -> Int32) throws(SystemError) {
        var status = stat()
        try systemCall { call(&status) }
        isRegular = direct_is_regular(status.st_mode)
        isDirectory = direct_is_directory(status.st_mode)
        size = Int(status.st_size)
        mode = Int(status.st_mode) & 0o7777
        let time = direct_modified(&status)
        modified = (time.tv_sec, time.tv_nsec)
        // Darwin's device numbers are signed.
        identity = Identity(device: UInt64(truncatingIfNeeded: status.st_dev), inode: UInt64(status.st_ino))
        owner = status.st_uid
        group = status.st_gid
        linkCount = Int(status.st_nlink)
    }
}

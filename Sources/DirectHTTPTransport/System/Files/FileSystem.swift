import CDirectSystem
import DirectHTTPCore

/// The calls that take a path. They block.
package enum FileSystem {
    package static func exists(_ path: String) -> Bool { access(path.systemPath, F_OK) == 0 }

    /// False also for a path that cannot be looked at.
    package static func isMissing(_ path: String) -> Bool { !exists(path) && SystemError.last.isMissing }

    static func isReadable(_ path: String) -> Bool { access(path.systemPath, R_OK) == 0 }

    /// Does nothing if the name is taken.
    package static func makeFolder(_ path: String, mode: Int) throws(SystemError) {
        do { try systemCall { direct_mkdir(path.systemPath, mode_t(mode)) } } catch {
            if error.number != EEXIST { throw error }
        }
    }

    /// Those before the last slash. A failure shows when the file is made.
    package static func makeFolders(for path: String, mode: Int) {
        let bytes = path.rawBytes
        for end in bytes.indices.dropFirst() where "/" ~= bytes[end] {
            try? makeFolder(String(rawBytes: bytes[..<end]), mode: mode)
        }
    }

    package static func remove(_ path: String) throws(SystemError) { try systemCall { unlink(path.systemPath) } }

    package static func removeFolder(_ path: String) throws(SystemError) { try systemCall { rmdir(path.systemPath) } }

    package static func move(_ path: String, to other: String) throws(SystemError) {
        try systemCall { rename(path.systemPath, other.systemPath) }
    }

    package static func setMode(_ path: String, to mode: Int) throws(SystemError) {
        try systemCall { chmod(path.systemPath, mode_t(mode)) }
    }

    package static func setModified(_ path: String, to time: (seconds: UnixTime, nanoseconds: Int)) throws(SystemError)
    {
        let time = timespec(tv_sec: time.seconds, tv_nsec: time.nanoseconds)
        try systemCall { utimensat(AT_FDCWD, path.systemPath, [time, time], 0) }
    }
}

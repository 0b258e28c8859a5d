import CDirectLinux
import Glibc

extension File {
    private static let accessList = "system.posix_acl_access"
    /// These vouch for the old contents. Writing to a file drops them too, with its set-ID bits.
    private static let boundToContents = ["security.capability", "security.ima", "security.evm"]
    /// The kernel's limit for a value, and for a list of names.
    private static let longestAttribute = 64 << 10

    /// Takes the owner and the extended attributes of the file at `path`, and then `mode`.
    func copyAttributes(from path: String, status: stat, mode: mode_t) throws(SystemError) {
        // A file system without owners or modes refuses even a call that changes nothing.
        let own = try self.status
        if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid) {
            try systemCall { fchown(descriptor, status.st_uid, status.st_gid) }
        }
        // The folder may have handed down a list that the old file lacks.
        if fgetxattr(descriptor, Self.accessList, nil, 0) > 0 {
            try systemCall { fremovexattr(descriptor, Self.accessList) }
        }
        var names = [CChar](repeating: 0, count: Self.longestAttribute)
        var value = [UInt8](repeating: 0, count: Self.longestAttribute)
        let length = listxattr(path.systemPath, &names, names.count)
        guard length >= 0 || SystemError(errno).isUnsupported else { throw SystemError(errno) }
        for name in names.prefix(max(0, length)).split(separator: 0).map({ Array($0) + [0] })
        where !Self.boundToContents.contains(where: { strcmp($0, name) == 0 }) {
            let size = try systemCall { getxattr(path.systemPath, name, &value, value.count) }
            try systemCall { fsetxattr(descriptor, name, value, size, 0) }
        }
        if try self.status.st_mode & 0o7777 != mode { try systemCall { fchmod(descriptor, mode) } }
    }
}

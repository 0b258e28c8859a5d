import CDirectSystem

extension File {
    /// Takes the owner, the access list and the extended attributes of the file at `path`, and then `mode`.
    func copyAttributes(from path: String, status: FileStatus, mode: Int) throws(SystemError) {
        // A file system without owners or modes refuses even a call that changes nothing.
        let own = try self.status
        if (own.owner, own.group) != (status.owner, status.group) {
            try systemCall { fchown(descriptor, status.owner, status.group) }
        }
        try copyExtendedAttributes(from: path)
        if try self.status.mode != mode { try systemCall { fchmod(descriptor, mode_t(mode)) } }
    }

    #if os(Linux)
        private static let accessList = "system.posix_acl_access"
        /// These vouch for the old contents. Writing to a file drops them too, with its set-ID bits.
        private static let boundToContents = ["security.capability", "security.ima", "security.evm"]
        /// The kernel's limit for a value, and for a list of names.
        private static let longestAttribute = 64 << 10

        private func copyExtendedAttributes(from path: String) throws(SystemError) {
            // The folder may have handed down a list that the old file lacks.
            if fgetxattr(descriptor, Self.accessList, nil, 0) > 0 {
                try systemCall { fremovexattr(descriptor, Self.accessList) }
            }
            var names = [CChar](repeating: 0, count: Self.longestAttribute)
            var value = [UInt8](repeating: 0, count: Self.longestAttribute)
            let length = listxattr(path.systemPath, &names, names.count)
            guard length >= 0 || SystemError.last.isUnsupported else { throw SystemError.last }
            for name in names.prefix(max(0, length)).split(separator: 0).map({ Array($0) + [0] })
            where !Self.boundToContents.contains(where: { strcmp($0, name) == 0 }) {
                let size = try systemCall { getxattr(path.systemPath, name, &value, value.count) }
                try systemCall { fsetxattr(descriptor, name, value, size, 0) }
            }
        }
    #else
        private func copyExtendedAttributes(from path: String) throws(SystemError) {
            let old = try File(path, .readOnly)
            defer { withExtendedLifetime(old) {} }
            try systemCall { direct_copy_attributes(old.descriptor, descriptor) }
        }
    #endif
}

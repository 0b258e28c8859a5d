import CDirectSystem
import DirectHTTPCore

extension Endpoint {
    private static let longestSocketPath = MemoryLayout.size(ofValue: sockaddr_un().sun_path) - 1

    /// The kernel would cut a path short at its limit or at a NUL, and so connect to another socket.
    package static func unixSocket(at path: String) throws(DirectError) -> Endpoint {
        guard (1...longestSocketPath).contains(path.rawBytes.count), !path.utf8.contains(0) else {
            throw DirectError(
                .invalidAddress, "the path of a Unix socket must have 1 to \(longestSocketPath) bytes, and no NUL")
        }
        return Endpoint(socketPath: path)
    }

    var socketDomain: Int32 { socketPath != nil ? AF_UNIX : address.family == .ipv4 ? AF_INET : AF_INET6 }

    /// Nil for a family other than IPv4 and IPv6.
    package init?(_ socketAddress: UnsafePointer<sockaddr>) {
        let raw = UnsafeRawPointer(socketAddress)
        switch Int32(socketAddress.pointee.sa_family) {
        case AF_INET:
            let address = raw.loadUnaligned(as: sockaddr_in.self)
            let bits = UInt128(UInt32(bigEndian: address.sin_addr.s_addr))
            self.init(address: IPAddress(family: .ipv4, bits: bits), port: UInt16(bigEndian: address.sin_port))
        case AF_INET6:
            let address = raw.loadUnaligned(as: sockaddr_in6.self)
            let bits = withUnsafeBytes(of: address.sin6_addr) { UInt128(bigEndian: $0.loadUnaligned(as: UInt128.self)) }
            self.init(
                address: IPAddress(family: .ipv6, bits: bits, zone: address.sin6_scope_id),
                port: UInt16(bigEndian: address.sin6_port))
        default:
            return nil
        }
    }

    /// Darwin's `sa_len` stays zero: the kernel takes it from the size that comes with the address.
    package func withSocketAddress<Result>(_ body: (UnsafePointer<sockaddr>, socklen_t) -> Result) -> Result {
        func lend<Address>(_ address: Address) -> Result {
            withUnsafePointer(to: address) { pointer in
                pointer.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                    body($0, socklen_t(MemoryLayout<Address>.size))
                }
            }
        }
        if let socketPath {
            var socketAddress = sockaddr_un()
            socketAddress.sun_family = sa_family_t(AF_UNIX)
            withUnsafeMutableBytes(of: &socketAddress.sun_path) {
                $0.copyBytes(from: socketPath.rawBytes.prefix(Self.longestSocketPath))
            }
            return lend(socketAddress)
        }
        switch address.family {
        case .ipv4:
            var socketAddress = sockaddr_in()
            socketAddress.sin_family = sa_family_t(AF_INET)
            socketAddress.sin_port = port.bigEndian
            socketAddress.sin_addr.s_addr = UInt32(truncatingIfNeeded: address.bits).bigEndian
            return lend(socketAddress)
        case .ipv6:
            var socketAddress = sockaddr_in6()
            socketAddress.sin6_family = sa_family_t(AF_INET6)
            socketAddress.sin6_port = port.bigEndian
            socketAddress.sin6_scope_id = address.zone
            withUnsafeMutableBytes(of: &socketAddress.sin6_addr) { $0.copyBytes(from: address.bytes) }
            return lend(socketAddress)
        }
    }
}

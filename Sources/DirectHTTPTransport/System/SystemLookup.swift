import CDirectLinux
import DirectHTTPCore
import Glibc

/// `getaddrinfo`, which blocks.
package enum SystemLookup {
    /// `EAI_NODATA`, which glibc declares only as a GNU extension.
    private static let noAddressForName: Int32 = -5

    package static func addresses(of name: String) throws(DirectError) -> [IPAddress] {
        var hints = addrinfo()
        hints.ai_socktype = direct_SOCK_STREAM
        var list: UnsafeMutablePointer<addrinfo>?
        errno = 0
        let result = getaddrinfo(name, nil, &hints, &list)
        // When glibc has no descriptor to read its own configuration, it says that the name does not exist.
        guard result != EAI_SYSTEM, result == 0 || (errno != EMFILE && errno != ENFILE) else {
            throw SystemError(errno).explained(.resolverFailed, "ask the system resolver")
        }
        guard result != EAI_NONAME, result != noAddressForName else { return [] }
        guard result == 0, let list else {
            throw DirectError(.resolverFailed, "getaddrinfo failed: \(String(cString: gai_strerror(result)))")
        }
        defer { freeaddrinfo(list) }
        return sequence(first: list) { $0.pointee.ai_next }.compactMap {
            $0.pointee.ai_addr.flatMap { Endpoint($0)?.address }
        }
    }
}

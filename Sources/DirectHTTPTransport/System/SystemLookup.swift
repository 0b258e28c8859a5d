import CDirectSystem
import DirectHTTPCore

/// `getaddrinfo`, which blocks.
package enum SystemLookup {
    package static func addresses(of name: String) throws(DirectError) -> [IPAddress] {
        var hints = addrinfo()
        hints.ai_socktype = direct_SOCK_STREAM
        var list: UnsafeMutablePointer<addrinfo>?
        direct_clear_errno()
        let result = getaddrinfo(name, nil, &hints, &list)
        // When glibc has no descriptor to read its own configuration, it says that the name does not exist.
        guard result != EAI_SYSTEM, result == 0 || !SystemError.last.isOutOfDescriptors else {
            throw SystemError.last.explained(.resolverFailed, "ask the system resolver")
        }
        #if !os(Linux)
            // Darwin says this of a failed search too, which must not erase the answer that the cache has.
            guard result != EAI_NONAME else {
                throw DirectError(.nameNotResolved, "the system resolver found no address")
            }
        #endif
        guard result != EAI_NONAME, result != direct_EAI_NODATA else { return [] }
        guard result == 0, let list else {
            throw DirectError(.resolverFailed, "getaddrinfo failed: \(String(cString: gai_strerror(result)))")
        }
        defer { freeaddrinfo(list) }
        return sequence(first: list) { $0.pointee.ai_next }.compactMap {
            $0.pointee.ai_addr.flatMap { Endpoint($0)?.address }
        }
    }
}

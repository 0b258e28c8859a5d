/// A `no_proxy` list. It is matched against the URL's host, never against an address that the host resolves to.
package struct ProxyBypass: Sendable {
    private var isEverything = false
    private var domains: [(name: String, port: UInt16?)] = []
    private var networks: [IPNetwork] = []

    /// Such lists come from the environment in many dialects, so an entry that means nothing here is passed over.
    package init(_ list: String, idna: Host.ToASCII) {
        for entry in list.split(whereSeparator: { $0 == "," || $0.isWhitespace }) {
            if entry == "*" {
                isEverything = true
            } else if let network = try? IPNetwork(String(entry)) {
                networks.append(network)
            } else {
                let port = entry.lastIndex(of: ":").flatMap { colon in
                    UInt16(entry[colon...].dropFirst()).map { (colon, $0) }
                }
                let name = entry[..<(port?.0 ?? entry.endIndex)].drop { $0 == "*" || $0 == "." }
                if let host = try? Host(name: String(name), idna: idna) { domains.append((host.bareName, port?.1)) }
            }
        }
    }

    package func covers(_ host: Host, port: UInt16) -> Bool {
        isEverything || host.address.map { address in networks.contains { $0.contains(address) } } == true
            || domains.contains {
                StoredCookie.name(host.bareName, isWithin: $0.name) && $0.port ?? port == port
            }
    }
}

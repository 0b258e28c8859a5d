/// Which addresses a client may connect to. It sees every one on every hop: given, resolved, or written in a URL.
///
///     configuration.addressFilter = .publicOnly  // for a service that fetches its users' URLs
public struct AddressFilter: Sendable {
    let allows: @Sendable (IPAddress) -> Bool

    /// Allows the addresses for which `allows` is true.
    public init(_ allows: @escaping @Sendable (IPAddress) -> Bool) { self.allows = allows }

    /// Refuses loopback, private, link-local and all other addresses that are not globally reachable.
    public static let publicOnly = AddressFilter(\.isPublic)

    /// Allows these networks alone.
    public static func only(_ networks: [IPNetwork]) -> AddressFilter {
        AddressFilter { address in networks.contains { $0.contains(address) } }
    }
}

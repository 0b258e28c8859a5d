/// A block of addresses, such as `10.0.0.0/8` or `2001:db8::/32`.
public struct IPNetwork: Sendable, Hashable, CustomStringConvertible {
    private let base: IPAddress
    private let hostBits: Int

    /// Parses CIDR notation. An address alone is a block of one.
    public init(_ text: String) throws(DirectError) {
        let parts = text.split(separator: "/", omittingEmptySubsequences: false)
        guard parts.count <= 2, let address = IPAddress(parsing: String(parts[0])),
            let length = parts.count == 2 ? parts[1].utf8.decimalValue : address.bitCount, length <= address.bitCount
        else { throw DirectError(.invalidAddress, "\(text.quoted) is not a network such as 10.0.0.0/8") }
        hostBits = address.bitCount - length
        base = IPAddress(family: address.family, bits: (address.bits >> hostBits) << hostBits)
    }

    /// Whether the address is in the block. An IPv4-mapped IPv6 address counts as the IPv4 address that it reaches.
    public func contains(_ address: IPAddress) -> Bool {
        let address = base.family == .ipv4 ? address.unmapped : address
        return address.family == base.family && address.bits >> hostBits == base.bits >> hostBits
    }

    /// In CIDR notation.
    public var description: String { "\(base)/\(base.bitCount - hostBits)" }
}

extension IPAddress {
    fileprivate var bitCount: Int { family == .ipv4 ? 32 : 128 }

    fileprivate var unmapped: IPAddress { family == .ipv6 && bits >> 32 == 0xFFFF ? lowIPv4 : self }

    /// Linux connects such an address to this machine. Filtering resolvers answer with it to block a name.
    package var isUnspecified: Bool { unmapped.bits == 0 }

    package var isLoopback: Bool { unmapped.family == .ipv4 ? unmapped.bits >> 24 == 127 : bits == 1 }

    private var lowIPv4: IPAddress { IPAddress(family: .ipv4, bits: bits & 0xFFFF_FFFF) }

    /// Whether the address is globally reachable unicast, by IANA's special-purpose registries. An address that
    /// carries an IPv4 one (mapped, or NAT64's well-known prefix) is judged by that.
    public var isPublic: Bool {
        let address = family == .ipv6 && bits >> 32 == 0x64_FF9B << 64 ? lowIPv4 : unmapped
        guard address.family == .ipv4 || address.bits >> 125 == 1 else { return false }
        return !Self.specialNetworks.contains { $0.contains(address) }
    }

    private static let specialNetworks = [
        "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
        "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
        "224.0.0.0/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
    ].compactMap { try? IPNetwork($0) }
}

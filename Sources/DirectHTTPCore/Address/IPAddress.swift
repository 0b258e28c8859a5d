/// An IPv4 or IPv6 address.
///
///     let address = try IPAddress("2001:db8::7")
public struct IPAddress: Sendable, Hashable {
    /// The version of IP that an address belongs to.
    @frozen public enum Family: Sendable, Hashable {
        case ipv4, ipv6
    }

    /// Whether this is an IPv4 or an IPv6 address.
    public let family: Family
    // Halves, because Swift 6.3 unbalances the stack on x86-64 when an async call passes a UInt128 on it.
    private let high: UInt64
    private let low: UInt64

    package var bits: UInt128 { UInt128(high) << 64 | UInt128(low) }

    package init(family: Family, bits: UInt128) {
        self.family = family
        high = UInt64(bits >> 64)
        low = UInt64(truncatingIfNeeded: bits)
    }

    /// Parses dotted decimal, or IPv6 with or without brackets.
    public init(_ text: String) throws(DirectError) {
        guard let address = IPAddress(parsing: text) else {
            throw DirectError(.invalidAddress, "\(text.quoted) is not an IPv4 or IPv6 address")
        }
        self = address
    }

    /// Makes an address from 4 or 16 bytes in network order. Any other count gives nil.
    public init?(bytes: some Collection<UInt8>) {
        guard bytes.count == 4 || bytes.count == 16 else { return nil }
        self.init(family: bytes.count == 4 ? .ipv4 : .ipv6, bits: bytes.reduce(0) { $0 << 8 | UInt128($1) })
    }

    /// The 4 or 16 bytes of the address, in network order.
    public var bytes: [UInt8] {
        (0..<(family == .ipv4 ? 4 : 16)).reversed().map { UInt8(truncatingIfNeeded: bits >> (8 * $0)) }
    }

    /// The address as it stands in a URL or before a port.
    package var hostText: String { family == .ipv6 ? "[\(self)]" : description }
}

extension IPAddress {
    package init?(parsing text: String) {
        let bytes = Array(text.utf8)
        if bytes.first == UInt8(ascii: "["), bytes.last == UInt8(ascii: "]") {
            self.init(ipv6: bytes.dropFirst().dropLast())
        } else if bytes.contains(UInt8(ascii: ":")) {
            self.init(ipv6: bytes[...])
        } else {
            self.init(dottedDecimal: bytes[...])
        }
    }

    /// Leading zeros are refused, since some readers take them for octal.
    private init?(dottedDecimal text: ArraySlice<UInt8>) {
        var bytes: [UInt8] = []
        for part in text.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false) {
            guard let value = part.decimalValue, value < 256, part.count == 1 || part.first != 0x30 else { return nil }
            bytes.append(UInt8(value))
        }
        guard bytes.count == 4 else { return nil }
        self.init(bytes: bytes)
    }

    init?(ipv6 text: ArraySlice<UInt8>) {
        let colon = UInt8(ascii: ":")
        guard let gap = text.indices.dropLast().first(where: { text[$0] == colon && text[$0 + 1] == colon }) else {
            guard let bytes = Self.groups(text, mayEndInIPv4: true), bytes.count == 16 else { return nil }
            self.init(bytes: bytes)
            return
        }
        guard let before = Self.groups(text[..<gap], mayEndInIPv4: false),
            let after = Self.groups(text[(gap + 2)...], mayEndInIPv4: true), before.count + after.count < 16
        else { return nil }
        self.init(bytes: before + repeatElement(0, count: 16 - before.count - after.count) + after)
    }

    private static func groups(_ text: ArraySlice<UInt8>, mayEndInIPv4: Bool) -> [UInt8]? {
        guard !text.isEmpty else { return [] }
        var bytes: [UInt8] = []
        for group in text.split(separator: UInt8(ascii: ":"), omittingEmptySubsequences: false) {
            if mayEndInIPv4, group.endIndex == text.endIndex, let address = IPAddress(dottedDecimal: group) {
                return bytes + address.bytes
            }
            let digits = group.compactMap(\.hexValue)
            guard digits.count == group.count, (1...4).contains(digits.count) else { return nil }
            let value = digits.reduce(0) { $0 << 4 | Int($1) }
            bytes += [UInt8(value >> 8), UInt8(value & 0xFF)]
        }
        return bytes
    }
}

extension IPAddress: CustomStringConvertible {
    /// Dotted decimal, or the short form of RFC 5952.
    public var description: String {
        guard family == .ipv6 else { return bytes.map { String($0) }.joined(separator: ".") }
        let groups = (0..<8).reversed().map { UInt16(truncatingIfNeeded: bits >> (16 * $0)) }
        var zeros = 0..<0
        for start in groups.indices {
            let run = groups[start...].prefix { $0 == 0 }.indices
            if run.count > max(1, zeros.count) { zeros = run }
        }
        func text(_ groups: ArraySlice<UInt16>) -> String {
            groups.map { String($0, radix: 16) }.joined(separator: ":")
        }
        return zeros.isEmpty
            ? text(groups[...]) : text(groups[..<zeros.lowerBound]) + "::" + text(groups[zeros.upperBound...])
    }
}

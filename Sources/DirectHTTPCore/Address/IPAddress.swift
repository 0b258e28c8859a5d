/// An IPv4 or IPv6 address.
///
///     let address = try IPAddress("2001:db8::7")
public struct IPAddress: Sendable, Hashable {
    /// The version of IP that an address belongs to.
    @frozen public enum Family: Sendable, Hashable {
        /// IP version 4.
        case ipv4
        /// IP version 6.
        case ipv6
    }

    /// Whether this is an IPv4 or an IPv6 address.
    public let family: Family
    /// The index of the interface that a link-local IPv6 address is on, or zero.
    package private(set) var zone: UInt32
    // Halves, because Swift 6.3 unbalances the stack on x86-64 when an async call passes a UInt128 on it.
    private let high: UInt64
    private let low: UInt64

    package var bits: UInt128 { UInt128(high) << 64 | UInt128(low) }

    package init(family: Family, bits: UInt128, zone: UInt32 = 0) {
        self.family = family
        self.zone = zone
        high = UInt64(bits >> 64)
        low = UInt64(truncatingIfNeeded: bits)
    }

    /// Parses dotted decimal, or IPv6 with or without brackets. A link-local address may have a zone: `fe80::7%eth0`.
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
    public var bytes: [UInt8] { bits.bigEndianBytes(family == .ipv4 ? 4 : 16) }

    /// The address as it stands in a URL or before a port.
    package var hostText: String {
        family == .ipv6 ? "[\(zone == 0 ? description : description.replacing("%", with: "%25"))]" : description
    }

    package var withoutZone: IPAddress { IPAddress(family: family, bits: bits) }
}

extension IPAddress {
    package init?(parsing text: String) {
        let bytes = Array(text.utf8)
        if bytes.first == UInt8(ascii: "["), bytes.last == UInt8(ascii: "]") {
            self.init(ipv6: bytes.dropFirst().dropLast())
        } else if bytes.contains(UInt8(ascii: ":")) {
            self.init(ipv6: bytes[...], isInBrackets: false)
        } else {
            self.init(bytes[...], family: .ipv4)
        }
    }

    /// In a URL's brackets, the percent sign before a zone is itself encoded (RFC 6874).
    init?(ipv6 text: ArraySlice<UInt8>, isInBrackets: Bool = true) {
        var text = text
        let suffix = text.removeSuffix(from: "%")
        self.init(text, family: .ipv6)
        guard var name = suffix else { return }
        if isInBrackets, name.count > 2, name.starts(with: "25".utf8) { name = name.dropFirst(2) }
        guard high >> 54 == 0xFE80 >> 6, !name.contains(0) else { return nil }
        zone =
            name.decimalValue.flatMap(UInt32.init(exactly:))
            ?? NetworkInterface.index(of: String(decoding: name, as: UTF8.self))
        guard zone != 0 else { return nil }
    }

    /// Darwin's `inet_pton` would take leading zeros, which other readers take for octal, and a second zone.
    private init?(_ text: ArraySlice<UInt8>, family: Family) {
        guard text.count <= "0000:0000:0000:0000:0000:0000:000.000.000.000".utf8.count,
            let bytes = family == .ipv4 ? Self.bytes(ofIPv4: text) : Self.bytes(ofIPv6: text)
        else { return nil }
        self.init(bytes: bytes)
    }

    private static func bytes(ofIPv4 text: ArraySlice<UInt8>) -> [UInt8]? {
        let parts = text.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        let bytes = parts.compactMap { part in
            part.count > 1 && part.first == UInt8(ascii: "0") ? nil : part.decimalValue.flatMap(UInt8.init(exactly:))
        }
        return parts.count == 4 && bytes.count == 4 ? bytes : nil
    }

    /// RFC 4291, section 2.2.
    private static func bytes(ofIPv6 text: ArraySlice<UInt8>) -> [UInt8]? {
        func groups(_ run: ArraySlice<UInt8>, isLast: Bool) -> [UInt8]? {
            var result: [UInt8] = []
            for group in run.split(separator: UInt8(ascii: ":"), omittingEmptySubsequences: run.isEmpty) {
                if group.count <= 4, group.first?.isOne(of: "+-") == false,
                    let value = UInt16(String(decoding: group, as: UTF8.self), radix: 16)
                {
                    result += value.bigEndianBytes(2)
                } else if isLast, group.endIndex == run.endIndex, let embedded = bytes(ofIPv4: group) {
                    result += embedded
                } else {
                    return nil
                }
            }
            return result
        }
        guard let gap = text.indices.dropLast().first(where: { ":" ~= text[$0] && ":" ~= text[$0 + 1] }) else {
            return groups(text, isLast: true).flatMap { $0.count == 16 ? $0 : nil }
        }
        guard let head = groups(text[..<gap], isLast: false), let tail = groups(text[(gap + 2)...], isLast: true),
            head.count + tail.count < 16
        else { return nil }
        return head + [UInt8](repeating: 0, count: 16 - head.count - tail.count) + tail
    }
}

extension IPAddress: CustomStringConvertible {
    /// Dotted decimal, or the short form of RFC 5952.
    public var description: String {
        guard family == .ipv6 else { return bytes.map(String.init).joined(separator: ".") }
        guard zone == 0 else { return "\(withoutZone)%\(zoneName)" }
        // An embedded IPv4 address is in hex too, as the URL standard demands.
        let groups = (0..<8).map { String(UInt16(truncatingIfNeeded: bits >> (112 - 16 * $0)), radix: 16) }
        let runs = groups.indices.map { groups[$0...].prefix { $0 == "0" }.indices }
        guard let gap = runs.max(by: { $0.count < $1.count }), gap.count > 1 else {
            return groups.joined(separator: ":")
        }
        return groups[..<gap.lowerBound].joined(separator: ":") + "::"
            + groups[gap.upperBound...].joined(separator: ":")
    }

    /// The index stands in for a name that could not be read back from a URL.
    private var zoneName: String {
        let name = NetworkInterface.name(of: zone)
        let isPlain =
            name.first?.isLetter == true && name.allSatisfy { $0.isLetter || $0.isDigit || $0.isOne(of: "-._") }
        return isPlain ? String(decoding: name, as: UTF8.self) : String(zone)
    }
}

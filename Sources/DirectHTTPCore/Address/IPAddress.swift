import Glibc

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
        zone = name.decimalValue.flatMap(UInt32.init(exactly:)) ?? if_nametoindex(String(decoding: name, as: UTF8.self))
        guard zone != 0 else { return nil }
    }

    /// `inet_pton` refuses leading zeros, which some readers take for octal, but would stop at a NUL.
    private init?(_ text: ArraySlice<UInt8>, family: Family) {
        var bytes = [UInt8](repeating: 0, count: family == .ipv4 ? 4 : 16)
        guard !text.contains(0),
            inet_pton(family == .ipv4 ? AF_INET : AF_INET6, String(decoding: text, as: UTF8.self), &bytes) == 1
        else { return nil }
        self.init(bytes: bytes)
    }
}

extension IPAddress: CustomStringConvertible {
    /// Dotted decimal, or the short form of RFC 5952.
    public var description: String {
        let text = withUnsafeTemporaryAllocation(of: CChar.self, capacity: Int(INET6_ADDRSTRLEN)) { buffer in
            String(
                cString: inet_ntop(
                    family == .ipv4 ? AF_INET : AF_INET6, bytes, buffer.baseAddress, socklen_t(buffer.count)))
        }
        guard zone == 0 else { return "\(withoutZone)%\(zoneName)" }
        // `inet_ntop` writes an embedded IPv4 address with dots, and the URL standard demands hex.
        guard family == .ipv6, text.contains("."), let colon = text.lastIndex(of: ":") else { return text }
        return "\(text[...colon])\(String(low >> 16 & 0xFFFF, radix: 16)):\(String(low & 0xFFFF, radix: 16))"
    }

    /// The index stands in for a name that could not be read back from a URL.
    private var zoneName: String {
        var buffer = [UInt8](repeating: 0, count: Int(IF_NAMESIZE))
        let name = if_indextoname(zone, &buffer) == nil ? [] : buffer.prefix { $0 != 0 }
        let isPlain =
            name.first?.isLetter == true && name.allSatisfy { $0.isLetter || $0.isDigit || $0.isOne(of: "-._") }
        return isPlain ? String(decoding: name, as: UTF8.self) : String(zone)
    }
}

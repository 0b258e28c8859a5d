/// The host of a URL in canonical form: a lower-case ASCII name, or an address.
package struct Host: Sendable, Hashable {
    /// Turns an international name into ASCII. It is handed in because it needs a C library.
    package typealias ToASCII = (String) throws(DirectError) -> String

    /// Four times what DNS allows. Cookies and policies try each of a name's suffixes, which is quadratic work.
    private static let longestName = 1024

    /// As it stands in a URL, in `Host` and in a DNS query: a trailing dot is kept, IPv6 is in brackets.
    package let text: String
    /// As certificates and policies spell it: no trailing dot, no brackets.
    package let bareName: String
    package let address: IPAddress?

    package init(_ address: IPAddress) {
        self.address = address
        text = address.hostText
        bareName = address.description
    }

    /// The host parser of the WHATWG URL standard.
    package init(parsing input: ArraySlice<UInt8>, idna: ToASCII) throws(DirectError) {
        func invalid(_ reason: String) -> DirectError {
            DirectError(.invalidURL, "the host \(String(decoding: input, as: UTF8.self).quoted) \(reason)")
        }
        if input.first == UInt8(ascii: "[") {
            guard input.last == UInt8(ascii: "]"), let address = IPAddress(ipv6: input.dropFirst().dropLast()) else {
                throw invalid("is not an IPv6 address")
            }
            self.init(address)
            return
        }
        guard var name = String(validating: PercentEncoding.decode(input), as: UTF8.self) else {
            throw invalid("is not UTF-8")
        }
        guard !name.utf8.contains(0) else { throw invalid("holds a forbidden character") }
        if name.utf8.contains(where: { $0 > 0x7F }) { name = try idna(name) }
        name = name.asciiLowercased
        guard !name.isEmpty else { throw DirectError(.invalidURL, "the URL has no host") }
        guard name.utf8.count <= Self.longestName else { throw invalid("is longer than \(Self.longestName) bytes") }
        guard !name.utf8.contains(where: { $0.isControl || $0 > 0x7F || $0.isOne(of: " #%/:<>?@[\\]^|") }) else {
            throw invalid("holds a forbidden character")
        }
        let bareName = name.utf8.count > 1 && name.hasSuffix(".") ? String(name.dropLast()) : name
        let labels = bareName.split(separator: ".", omittingEmptySubsequences: false)
        if let last = labels.last, Self.isNumeric(last) {
            guard let address = Self.ipv4(labels) else { throw invalid("ends in a number but is not an IPv4 address") }
            self.init(address)
        } else {
            self.init(canonical: name)
        }
    }

    /// For the `text` of a host.
    package init(canonical text: String) {
        let mayBeAddress = text.utf8.last.map { $0.isDigit || "]" ~= $0 } ?? false
        address = mayBeAddress ? IPAddress(parsing: text) : nil
        self.text = text
        bareName = address?.description ?? (text.utf8.count > 1 && text.hasSuffix(".") ? String(text.dropLast()) : text)
    }

    /// An address of this machine, or `localhost` or a name under it (RFC 6761).
    package var isLoopback: Bool {
        address?.isLoopback ?? (bareName == "localhost" || bareName.hasSuffix(".localhost"))
    }

    private static func isNumeric(_ label: Substring) -> Bool {
        if label.hasPrefix("0x") { return label.utf8.dropFirst(2).allSatisfy { $0.hexValue != nil } }
        return !label.isEmpty && label.utf8.allSatisfy(\.isDigit)
    }

    /// URLs allow one to four parts in decimal, octal or hex. The last fills the remaining bytes.
    private static func ipv4(_ labels: [Substring]) -> IPAddress? {
        guard labels.count <= 4, labels.allSatisfy(isNumeric) else { return nil }
        var bits: UInt128 = 0
        for (index, label) in labels.enumerated() {
            let (digits, radix) =
                label.hasPrefix("0x") ? (label.dropFirst(2), 16) : (label, label.first == "0" ? 8 : 10)
            let width = index == labels.count - 1 ? 32 - 8 * index : 8
            guard let value = digits.isEmpty ? 0 : UInt64(digits, radix: radix), value >> width == 0 else { return nil }
            bits = bits << width | UInt128(value)
        }
        return IPAddress(family: .ipv4, bits: bits)
    }
}

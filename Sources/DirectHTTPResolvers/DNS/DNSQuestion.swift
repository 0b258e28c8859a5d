/// A name and the record type to query.
package struct DNSQuestion: Sendable {
    package let name: DomainName
    /// Nil asks for HTTPS records.
    package let family: IPAddress.Family?

    package init(name: DomainName, family: IPAddress.Family?) {
        self.name = name
        self.family = family
    }

    var type: Int { family.map { $0 == .ipv4 ? DNSRecordType.a : DNSRecordType.aaaa } ?? DNSRecordType.https }

    /// The query of RFC 1035, section 4.1, with recursion desired.
    package func message(id: UInt16, usesEDNS: Bool) -> [UInt8] {
        func words(_ values: Int...) -> [UInt8] { values.flatMap { $0.bigEndianBytes(2) } }
        var message = words(Int(id), 0x0100, 1, 0, 0, usesEDNS ? 1 : 0)
        for label in name.text.utf8.split(separator: UInt8(ascii: ".")) { message += [UInt8(label.count)] + label }
        message += [0] + words(type, 1)
        // 1,232 bytes fit the smallest IPv6 packet, so no reply is fragmented.
        if usesEDNS { message += [0] + words(DNSRecordType.options, 1232, 0, 0, 0) }
        return message
    }
}

enum DNSRecordType {
    static let a = 1
    static let alias = 5
    static let startOfAuthority = 6
    static let aaaa = 28
    static let options = 41
    static let https = 65
}

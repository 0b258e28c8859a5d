/// A server's key for encrypting a ClientHello, and the name that is sent in the clear (RFC 9849, section 4).
package struct ECHConfig: Sendable, Hashable {
    /// A list with this config alone, so that it is known which public name was used.
    package let list: [UInt8]
    package let publicName: Host

    /// The sizes of the public keys of the KEMs of RFC 9180.
    private static let keySizes = [0x10: 65, 0x11: 97, 0x12: 133, 0x20: 32, 0x21: 56]

    /// Nil if every config is one that a client has to ignore.
    package static func firstUsable(in list: [UInt8]) throws(DirectError) -> ECHConfig? {
        var outer = WireReader(message: list)
        do throws(WireReader.Malformed) {
            var configs = WireReader(message: try outer.field(2))
            guard outer.isAtEnd else { throw .init() }
            return try configs.list { configs throws(WireReader.Malformed) -> ECHConfig? in
                let version = try configs.number(2)
                let contents = try configs.field(2)
                return version == 0xFE0D ? try ECHConfig(contents: contents) : nil
            }.lazy.compactMap(\.self).first
        } catch {
            throw DirectError(.echFailed, "the ECH configs are malformed")
        }
    }

    /// The first usable config of several lists. If there is none, a malformed list is an error, since ECH was meant to be
    /// used.
    package static func firstUsable(among lists: [[UInt8]]) throws(DirectError) -> ECHConfig? {
        var failure: DirectError?
        for list in lists {
            do { if let config = try firstUsable(in: list) { return config } } catch { failure = error }
        }
        if let failure { throw failure.during(.resolve) }
        return nil
    }

    /// The list in a server's EncryptedExtensions message. Empty if the message has none, and nil if it is malformed.
    package static func retryConfigs(in message: [UInt8]) -> [UInt8]? {
        var reader = WireReader(message: message)
        do {
            try reader.skip(4)
            var extensions = WireReader(message: try reader.field(2))
            while !extensions.isAtEnd {
                let (type, value) = (try extensions.number(2), try extensions.field(2))
                if type == 0xFE0D { return value.isEmpty ? nil : Array(value) }
            }
            return []
        } catch {
            return nil
        }
    }

    private init?(contents: ArraySlice<UInt8>) throws(WireReader.Malformed) {
        var reader = WireReader(message: contents)
        try reader.skip(1)
        let keySize = Self.keySizes[try reader.number(2)]
        let key = try reader.field(2)
        var suites = WireReader(message: try reader.field(2))
        let known = try suites.list { suites throws(WireReader.Malformed) in
            [try suites.number(2), try suites.number(2)]
        }
        .filter { $0.allSatisfy { (1...3).contains($0) } }
        try reader.skip(1)
        let name = try reader.field(1)
        var extensions = WireReader(message: try reader.field(2))
        var hasMandatory = false
        while !extensions.isAtEnd {
            if try extensions.number(2) >= 0x8000 { hasMandatory = true }
            _ = try extensions.field(2)
        }
        guard reader.isAtEnd else { throw .init() }
        guard key.count == keySize, !known.isEmpty, !hasMandatory, contents.count < 0xFFF0,
            let host = Self.host(named: name)
        else { return nil }
        publicName = host
        list = [contents.count + 4, 0xFE0D, contents.count].flatMap { $0.bigEndianBytes(2) } + contents
    }

    /// Section 6.1.7: labels of letters, digits and hyphens, and nothing that could be read as an address.
    private static func host(named name: ArraySlice<UInt8>) -> Host? {
        let labels = name.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        guard
            labels.allSatisfy({
                (1...63).contains($0.count) && $0.allSatisfy { $0.isLetter || $0.isDigit || $0.isOne(of: "-") }
            }),
            let host = try? Host(parsing: name, idna: { $0 })
        else { return nil }
        return host.address == nil ? host : nil
    }
}

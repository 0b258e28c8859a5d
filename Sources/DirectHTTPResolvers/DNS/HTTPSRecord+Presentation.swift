import FoundationEssentials

extension HTTPSRecord {
    private static let keys = ["mandatory", "alpn", "no-default-alpn", "port", "ipv4hint", "ech", "ipv6hint"]

    /// JSON has a record as a zone file would (RFC 9460, section 2.1), or as hex (RFC 3597, section 5). Both become
    /// the wire format, so that one parser judges them.
    package init?(presentation text: String) {
        let words = text.filter { $0 != "\"" }.split(separator: " ")
        guard words.count >= 2,
            let data = words[0] == "\\#" ? Self.bytes(inHex: words.dropFirst(2).joined()) : Self.data(of: words)
        else {
            return nil
        }
        self.init(data: data)
    }

    private static func bytes(inHex text: String) -> [UInt8]? {
        let digits = text.utf8.compactMap(\.hexValue)
        guard digits.count == text.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        return stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] }
    }

    private static func data(of words: [Substring]) -> [UInt8]? {
        var parameters: [(key: UInt16, value: [UInt8])] = []
        for word in words.dropFirst(2) {
            let name = word.prefix { $0 != "=" }
            guard let key = key(named: name), let value = value(of: key, word.dropFirst(name.count + 1)),
                value.count < 1 << 16
            else { return nil }
            parameters.append((key, value))
        }
        guard let priority = UInt16(words[0]), let target = counted(words[1].split(separator: ".")) else { return nil }
        return bytes(of: priority) + target + [0]
            + parameters.sorted { $0.key < $1.key }.flatMap { bytes(of: $0) + bytes(of: UInt16($1.count)) + $1 }
    }

    private static func value(of key: UInt16, _ text: Substring) -> [UInt8]? {
        let items = text.split(separator: ",")
        switch key {
        case 0:
            let keys = items.compactMap(Self.key)
            return keys.count == items.count ? keys.sorted().flatMap(bytes) : nil
        case 1: return counted(items)
        case 3: return UInt16(text).map(bytes)
        case 4, 6:
            let addresses = items.compactMap { IPAddress(parsing: String($0)) }.filter {
                ($0.family == .ipv4) == (key == 4)
            }
            return addresses.count == items.count ? addresses.flatMap(\.bytes) : nil
        case 5: return Data(base64Encoded: String(text)).map(Array.init)
        default: return Array(text.utf8)
        }
    }

    private static func key(named name: Substring) -> UInt16? {
        keys.firstIndex(of: String(name)).map(UInt16.init) ?? (name.hasPrefix("key") ? UInt16(name.dropFirst(3)) : nil)
    }

    /// Each after its length in one byte.
    private static func counted(_ items: [Substring]) -> [UInt8]? {
        items.allSatisfy { $0.utf8.count < 256 } ? items.flatMap { [UInt8($0.utf8.count)] + $0.utf8 } : nil
    }

    private static func bytes(of number: UInt16) -> [UInt8] { [UInt8(number >> 8), UInt8(number & 0xFF)] }
}

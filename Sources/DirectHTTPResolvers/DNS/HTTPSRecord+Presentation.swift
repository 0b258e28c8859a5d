import DirectHTTPFoundation

extension HTTPSRecord {
    private static let keys = ["mandatory", "alpn", "no-default-alpn", "port", "ipv4hint", "ech", "ipv6hint"]
    /// Stands for every key whose name we do not know. No real key has this number.
    private static let unknownKey = UInt16.max

    /// JSON has a record as a zone file would (RFC 9460, section 2.1), or as hex (RFC 3597, section 5). Both become
    /// the wire format, so that one parser judges them.
    package init?(presentation text: String) {
        guard let words = Self.words(in: text), words.count >= 2 else { return nil }
        if text.hasPrefix("\\#") {
            guard let data = words.dropFirst(2).flatMap(\.self).decodedHex, data.count == words[1].decimalValue else {
                return nil
            }
            self.init(data: data)
        } else {
            guard let data = Self.data(of: words) else { return nil }
            self.init(data: data)
        }
    }

    /// Splits at the blanks outside quotes, and decodes the escapes (appendix A).
    private static func words(in text: String) -> [[UInt8]]? {
        var rest = Array(text.utf8)[...]
        var words: [[UInt8]] = [[]]
        var isQuoted = false
        while var byte = rest.popFirst() {
            switch byte {
            case UInt8(ascii: "\""):
                isQuoted.toggle()
                continue
            case 0...UInt8.space where !isQuoted:
                words.append([])
                continue
            case UInt8(ascii: "\\"):
                let isNumber = rest.first?.isDigit == true
                guard let escaped = isNumber ? rest.prefix(3).decimalValue.flatMap(UInt8.init(exactly:)) : rest.first
                else { return nil }
                byte = escaped
                rest = rest.dropFirst(isNumber ? 3 : 1)
            default: break
            }
            words[words.count - 1].append(byte)
        }
        return isQuoted ? nil : words.filter { !$0.isEmpty }
    }

    private static func data(of words: [[UInt8]]) -> [UInt8]? {
        var parameters: [UInt16: [UInt8]] = [:]
        for word in words.dropFirst(2) {
            let name = String(decoding: word.prefix { $0 != UInt8(ascii: "=") }, as: UTF8.self).asciiLowercased[...]
            let given = word.dropFirst(name.utf8.count + 1)
            // After a key that is written as a number, the value is in the wire format already.
            guard let key = key(named: name), parameters[key] == nil || key == unknownKey,
                let value = name.hasPrefix("key") ? Array(given) : value(of: key, given), value.count < 1 << 16
            else { return nil }
            parameters[key] = value
        }
        guard let priority = words[0].decimalValue.flatMap(UInt16.init(exactly:)),
            let target = counted(String(decoding: words[1], as: UTF8.self).split(separator: "."))
        else { return nil }
        var wire = priority.bigEndianBytes(2) + target
        wire.append(0)
        for (key, value) in parameters.sorted(by: { $0.key < $1.key }) {
            wire += key.bigEndianBytes(2)
            wire += value.count.bigEndianBytes(2)
            wire += value
        }
        return wire
    }

    private static func value(of key: UInt16, _ given: ArraySlice<UInt8>) -> [UInt8]? {
        let text = String(decoding: given, as: UTF8.self)
        let items = text.split(separator: ",")
        switch key {
        case 0:
            let keys = text.asciiLowercased.split(separator: ",").compactMap(Self.key)
            return keys.count == items.count ? Set(keys).sorted().flatMap { $0.bigEndianBytes(2) } : nil
        case 1: return counted(items)
        case 3: return UInt16(text)?.bigEndianBytes(2)
        case 4, 6:
            let addresses = items.compactMap { IPAddress(parsing: String($0)) }.filter {
                ($0.family == .ipv4) == (key == 4)
            }
            return addresses.count == items.count ? addresses.flatMap(\.bytes) : nil
        case 5: return Data(base64Encoded: text).map(Array.init)
        default: return Array(given)
        }
    }

    private static func key(named name: Substring) -> UInt16? {
        // Servers that follow the RFC's drafts write `echconfig`.
        if let known = keys.firstIndex(of: name == "echconfig" ? "ech" : String(name)) { return UInt16(known) }
        if name.hasPrefix("key"), let number = UInt16(name.dropFirst(3)) { return number }
        return !name.isEmpty && name.utf8.allSatisfy(DomainName.isAllowed) ? unknownKey : nil
    }

    /// Each item is prefixed with its length in one byte.
    private static func counted(_ items: [Substring]) -> [UInt8]? {
        items.allSatisfy { $0.utf8.count < 256 } ? items.flatMap { [UInt8($0.utf8.count)] + $0.utf8 } : nil
    }
}

/// The value of an `Alt-Svc` header (RFC 7838). What cannot be read is left out.
package struct AltSvc {
    package struct Alternative: Equatable {
        package let protocolName: String
        /// Empty for the origin's.
        package let host: String
        package let port: UInt16
        package let seconds: Int
    }

    package static let longestLifetime = 30 * 86_400

    package private(set) var alternatives: [Alternative] = []

    package init(parsing value: String) {
        let entries = Self.entries(of: value)
        guard !entries.contains(where: { $0[0].name == "clear" }) else { return }
        alternatives = entries.compactMap { entry in
            let authority = entry[0].value.utf8
            let maxAge = entry.dropFirst().first { $0.name.asciiLowercased == "ma" }?.value ?? "86400"
            guard let colon = authority.lastIndex(of: UInt8(ascii: ":")),
                let port = authority[colon...].dropFirst().decimalValue.flatMap(UInt16.init(exactly:)), port > 0,
                let seconds = maxAge.utf8.clampedDecimalValue
            else { return nil }
            return Alternative(
                protocolName: entry[0].name, host: String(decoding: authority[..<colon], as: UTF8.self).asciiLowercased,
                port: port, seconds: min(seconds, Self.longestLifetime))
        }
    }

    /// Only an offer for the same host and port counts, so that a header never changes where we connect.
    package func http3Lifetime(at host: Host, ports: [UInt16]) -> Interval? {
        alternatives.first {
            $0.protocolName == "h3" && ($0.host.isEmpty || $0.host == host.text) && ports.contains($0.port)
        }
        .map { Interval(.seconds($0.seconds)) }
    }

    /// Each entry has one pair at least.
    private static func entries(of text: String) -> [[(name: String, value: String)]] {
        var entries: [[(name: String, value: String)]] = [[]]
        var (name, word): ([UInt8]?, [UInt8]) = (nil, [])
        var (isQuoted, isEscaped) = (false, false)
        for byte in Array(text.utf8.prefix(4096)) + [UInt8(ascii: ",")] {
            if exchange(&isEscaped, with: false) {
                word.append(byte)
            } else if byte == UInt8(ascii: "\"") {
                isQuoted.toggle()
            } else if isQuoted {
                if byte == UInt8(ascii: "\\") { isEscaped = true } else { word.append(byte) }
            } else if byte == UInt8(ascii: "="), name == nil {
                name = exchange(&word, with: [])
            } else if byte.isOne(of: ",;") {
                let value = name == nil ? "" : String(decoding: word, as: UTF8.self)
                entries[entries.count - 1].append((String(decoding: name ?? word, as: UTF8.self), value))
                (name, word) = (nil, [])
                if byte == UInt8(ascii: ",") { entries.append([]) }
            } else if !byte.isOne(of: " \t") {
                word.append(byte)
            }
        }
        return entries.dropLast()
    }
}

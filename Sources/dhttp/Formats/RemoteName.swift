/// The name that a URL or a server gives a download. It never has a folder or a control character.
enum RemoteName {
    /// The last segment that is not empty.
    static func inPath(_ path: some Collection<UInt8>) -> [UInt8]? {
        path.split { "/\\".utf8.contains($0) }.last?.map { $0 < 0x20 || $0 == 0x7F ? UInt8(ascii: "_") : $0 }
    }

    /// The `filename` parameter (RFC 6266). As in curl, nothing is decoded and a backslash separates folders.
    static func inContentDisposition(_ value: [UInt8]) -> [UInt8]? {
        var rest = value[...]
        while !rest.isEmpty {
            let key = rest.prefix { !";=".utf8.contains($0) }
            rest = rest[key.endIndex...]
            guard rest.popFirst() == UInt8(ascii: "=") else { continue }
            rest = rest.drop { $0 <= 0x20 }
            let quote = rest.first.flatMap { "\"'".utf8.contains($0) ? $0 : nil }
            var text = rest.dropFirst(quote == nil ? 0 : 1).prefix { $0 != quote ?? UInt8(ascii: ";") }
            rest = rest[text.endIndex...].dropFirst()
            guard key.filter({ $0 > 0x20 }).map({ $0 | 0x20 }).elementsEqual("filename".utf8) else { continue }
            while text.last.map({ $0 <= 0x20 }) == true { text = text.dropLast() }
            return inPath(text)
        }
        return nil
    }
}

/// What descriptions and `dhttp -v` show of a message: only what is known to hold no secret.
package enum Redactor {
    package static let hidden = "<hidden>"

    private static let harmlessElsewhere: Set = [
        "access-control-allow-headers", "access-control-allow-methods", "access-control-allow-origin", "age", "allow",
        "alt-svc", "cache-status", "date", "etag", "expires", "host", "keep-alive", "last-modified", "origin",
        "referrer-policy", "retry-after", "server", "strict-transport-security", "trailer", "upgrade", "vary", "via",
        "www-authenticate", "x-cache", "x-content-type-options", "x-frame-options",
    ]
    private static let holdingURLs: Set = ["location", "content-location", "referer"]

    /// `Name: value`, safe for a log or a terminal.
    package static func line(_ header: HeaderFields.Field) -> String {
        let name = header.name.asciiLowercased
        let isHarmless = HarmlessHeaders.contains(name) || harmlessElsewhere.contains(name)
        let value = holdingURLs.contains(name) ? url(header.bytes) : isHarmless ? header.value : hidden
        return "\(self.name(header.name.utf8)): \(value)".printable
    }

    /// A name up to its first invalid character. In a mistyped header, the value follows there.
    package static func name(_ name: some Collection<UInt8>) -> String {
        let valid = name.prefix(while: \.isToken)
        return String(decoding: valid, as: UTF8.self) + (valid.count < name.count ? "…" : "")
    }

    /// A URL or a relative reference without its user, password, query values and fragment.
    package static func url(_ text: some Sequence<UInt8>) -> String {
        var rest = ArraySlice(text)
        let fragment = rest.removeSuffix(from: "#").map { _ in "#" + hidden }
        let query = rest.removeSuffix(from: "?").map { query in
            let items = query.split(separator: UInt8(ascii: "&")).map { item in
                var name = item
                // Base 64 ends in equals signs, so a name without a value may be a token.
                let hasValue = name.removeSuffix(from: "=")?.contains { $0 != UInt8(ascii: "=") } == true
                return hasValue ? "\(String(decoding: name, as: UTF8.self))=\(hidden)" : hidden
            }
            return "?" + items.joined(separator: "&")
        }
        return String(decoding: withoutUserInfo(rest), as: UTF8.self) + (query ?? "") + (fragment ?? "")
    }

    private static func withoutUserInfo(_ url: ArraySlice<UInt8>) -> ArraySlice<UInt8> {
        func isSeparator(_ byte: UInt8) -> Bool { byte.isOne(of: "/\\\t") }
        let schemeLength = ["http:", "https:"].first { url.prefix($0.count).equalsIgnoringCase($0) }?.count ?? 0
        let authority = url.dropFirst(schemeLength).drop(while: isSeparator).prefix { !$0.isOne(of: "/\\") }
        guard schemeLength > 0 || authority.startIndex - url.startIndex >= 2,
            let at = authority.lastIndex(of: UInt8(ascii: "@"))
        else { return url }
        return url[..<authority.startIndex] + url[(at + 1)...]
    }
}

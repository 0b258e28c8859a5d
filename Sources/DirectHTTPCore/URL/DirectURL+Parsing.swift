/// The basic URL parser of the WHATWG standard, reduced to the two schemes that we speak.
///
/// It works on bytes, so a `Location` that is not UTF-8 is percent-encoded as it came.
extension DirectURL {
    private typealias Text = ArraySlice<UInt8>

    package init(parsing input: some Sequence<UInt8>, base: DirectURL?, idna: Host.ToASCII) throws(DirectError) {
        var rest = Array(input).trimming { $0 <= .space }.filter { !$0.isOne(of: "\t\n\r") }[...]
        let fragment = rest.removeSuffix(from: "#").map(PercentEncoding.fragment.encode)
        let query = rest.removeSuffix(from: "?").map(PercentEncoding.query.encode)
        let isWebSocket = rest.prefix(3).equalsIgnoringCase("ws:") || rest.prefix(4).equalsIgnoringCase("wss:")
        guard let isSecure = try Self.takeScheme(from: &rest) ?? base?.isSecure else {
            throw DirectError(.invalidURL, "the URL does not start with http:// or https://")
        }

        var parts: Parts
        if let base, base.isSecure == isSecure, !isWebSocket, rest.prefix(while: Self.isSlash).count < 2 {
            parts = base.parts
            if !rest.isEmpty {
                let folder = rest.first.map(Self.isSlash) == true ? [] : Self.segments(of: base.path).dropLast()
                parts.path = Self.path(appending: rest, to: Array(folder))
            }
            parts.query = rest.isEmpty ? query ?? base.query : query
        } else {
            rest = rest.drop(while: Self.isSlash)
            let authority = rest.prefix { !Self.isSlash($0) }
            parts = try Self.parseAuthority(authority, isSecure: isSecure, idna: idna)
            parts.path = Self.path(appending: rest[authority.endIndex...], to: [])
            parts.query = query
        }
        parts.fragment = fragment
        self.init(parts)
    }

    private static func isSlash(_ byte: UInt8) -> Bool { "/" ~= byte || "\\" ~= byte }

    /// Returns whether the scheme is https, or nil for a relative URL.
    private static func takeScheme(from text: inout Text) throws(DirectError) -> Bool? {
        let scheme = text.prefix { $0.isLetter || $0.isDigit || $0.isOne(of: "+-.") }
        guard scheme.first?.isLetter == true, text[scheme.endIndex...].first == UInt8(ascii: ":") else { return nil }
        text = text.dropFirst(scheme.count + 1)
        // As in the Fetch standard, a WebSocket's URL is that of its handshake.
        if scheme.equalsIgnoringCase("https") || scheme.equalsIgnoringCase("wss") { return true }
        if scheme.equalsIgnoringCase("http") || scheme.equalsIgnoringCase("ws") { return false }
        throw DirectError(
            .unsupportedScheme, "the scheme \(String(decoding: scheme, as: UTF8.self).quoted) is neither http nor https"
        )
    }

    private static func parseAuthority(_ text: Text, isSecure: Bool, idna: Host.ToASCII) throws(DirectError) -> Parts {
        var user = Text()
        var host = text
        if let at = text.lastIndex(of: UInt8(ascii: "@")) { (user, host) = (text[..<at], text[(at + 1)...]) }
        let password = user.removeSuffix(from: ":") ?? []

        var port: UInt16 = isSecure ? 443 : 80
        let afterBrackets = host.lastIndex(of: UInt8(ascii: "]")) ?? host.startIndex
        if let colon = host[afterBrackets...].firstIndex(of: UInt8(ascii: ":")) {
            let digits = host[(colon + 1)...]
            if !digits.isEmpty {
                // The text is not shown: in a URL that lacks its "@", it is a password.
                guard let number = digits.decimalValue.flatMap(UInt16.init(exactly:)) else {
                    throw DirectError(.invalidURL, "the URL's port is not a number from 0 to 65535")
                }
                port = number
            }
            host = host[..<colon]
        }
        return Parts(
            isSecure: isSecure, user: PercentEncoding.userInfo.encode(user),
            password: PercentEncoding.userInfo.encode(password), host: try Host(parsing: host, idna: idna), port: port)
    }

    private static func segments(of path: String) -> [String] {
        path.utf8.dropFirst().split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
            .map { String(decoding: $0, as: UTF8.self) }
    }

    private static func path(appending text: Text, to folder: [String]) -> String {
        var segments = folder
        let relative = text.first.map(isSlash) == true ? text.dropFirst() : text
        for segment in relative.split(omittingEmptySubsequences: false, whereSeparator: isSlash) {
            let decoded = segment.count <= 6 ? PercentEncoding.decode(segment) : []
            guard decoded.elementsEqual(".".utf8) || decoded.elementsEqual("..".utf8) else {
                segments.append(PercentEncoding.path.encode(segment))
                continue
            }
            if decoded.count == 2 { _ = segments.popLast() }
            if segment.endIndex == relative.endIndex { segments.append("") }
        }
        return "/" + segments.joined(separator: "/")
    }
}

extension ArraySlice<UInt8> {
    /// Cuts at the first `separator` and returns what followed it.
    package mutating func removeSuffix(from separator: Unicode.Scalar) -> ArraySlice<UInt8>? {
        guard let index = firstIndex(of: UInt8(ascii: separator)) else { return nil }
        defer { self = self[..<index] }
        return self[(index + 1)...]
    }
}

extension DirectURL {
    /// A URL taken apart, for the parser and for changing it. All but the host are percent-encoded.
    package struct Parts: Sendable {
        package var isSecure: Bool
        package var user = ""
        package var password = ""
        package var host: Host
        package var port: UInt16
        package var path = "/"
        package var query: String?
        package var fragment: String?
    }

    package init(_ parts: Parts) {
        var text = parts.isSecure ? "https://" : "http://"
        func add(_ part: String?) -> Int {
            defer { text += part ?? "" }
            return text.utf8.count
        }
        let userInfo = parts.user + (parts.password.isEmpty ? "" : ":" + parts.password)
        if !userInfo.isEmpty { text += userInfo + "@" }
        let offsets = Offsets(
            host: add(parts.host.text), port: add(parts.port == (parts.isSecure ? 443 : 80) ? nil : ":\(parts.port)"),
            path: add(parts.path), query: add(parts.query.map { "?" + $0 }),
            fragment: add(parts.fragment.map { "#" + $0 }))
        self.init(absoluteString: text, offsets: offsets, port: parts.port, isSecure: parts.isSecure)
    }

    package var parts: Parts {
        var user = ArraySlice(text(schemeLength..<offsets.host).utf8).dropLast()
        let password = user.removeSuffix(from: ":") ?? []
        return Parts(
            isSecure: isSecure, user: String(decoding: user, as: UTF8.self),
            password: String(decoding: password, as: UTF8.self), host: parsedHost, port: port, path: path, query: query,
            fragment: fragment)
    }
}

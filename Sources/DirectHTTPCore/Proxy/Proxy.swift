import DirectHTTPFoundation

/// An HTTP, HTTPS or SOCKS5 proxy. Its description leaves the credentials out.
public struct Proxy: Sendable, Hashable, CustomStringConvertible, CustomReflectable {
    package enum Kind: String, Sendable {
        case http, https, socks5, socks5h

        package var speaksHTTP: Bool { self == .http || self == .https }
    }

    package let kind: Kind
    package let host: Host
    package let port: UInt16
    private(set) var user: [UInt8] = []
    private(set) var password: [UInt8] = []
    /// What an HTTP proxy is sent besides the request. The server never sees it.
    package private(set) var headers: HeaderFields

    package init(parsing text: String, headerFields: HeaderFields, idna: Host.ToASCII) throws(DirectError) {
        // The text is not shown, since it may hold a password.
        func invalid(_ reason: String) -> DirectError { DirectError(.invalidConfiguration, "the proxy \(reason)") }
        let text = text.trimmed
        let scheme = text.prefix { $0.isLetter || $0.isNumber }
        let hasScheme = text[scheme.endIndex...].hasPrefix("://")
        guard let kind = Kind(rawValue: hasScheme ? scheme.lowercased() : "http") else {
            throw invalid("must be http://, https://, socks5:// or socks5h://")
        }
        let rest = hasScheme ? text.dropFirst(scheme.count + 3) : text[...]
        guard let parts = try? DirectURL(parsing: "http://\(rest)".utf8, base: nil, idna: idna).parts else {
            throw invalid("is not of the form [scheme://][user:password@]host[:port]")
        }
        // As in curl, the port is 1080 or 443 unless one is written, and only the other scheme's default tells if 80 was.
        let statesPort = parts.port == (try? DirectURL(parsing: "https://\(rest)".utf8, base: nil, idna: idna).port)
        self.kind = kind
        host = parts.host
        port = statesPort ? parts.port : kind == .https ? 443 : 1080
        headers = headerFields
        try headers.checkForSending()
        guard !["host", "content-length", "transfer-encoding"].contains(where: headers.contains) else {
            throw invalid("cannot be given a Host or a framing header")
        }
        try logIn(user: PercentEncoding.decode(parts.user.utf8), password: PercentEncoding.decode(parts.password.utf8))
    }

    /// Credentials that it already has stay.
    package mutating func logIn(user: [UInt8], password: [UInt8]) throws(DirectError) {
        guard (self.user + self.password).isEmpty, !(user + password).isEmpty else { return }
        guard kind.speaksHTTP || max(user.count, password.count) <= 255 else {
            throw DirectError(.invalidConfiguration, "the proxy has a user or password over 255 bytes")
        }
        self.user = user
        self.password = password
        guard kind.speaksHTTP else { return }
        headers["Proxy-Authorization"] = "Basic " + Data(user + ":".utf8 + password).base64EncodedString()
    }

    package var hasSecrets: Bool { !(user + password).isEmpty || !headers.isEmpty }

    /// The scheme, host and port.
    public var description: String { "\(kind.rawValue)://\(host.text):\(port)" }

    /// An empty mirror, so that `dump` shows no password.
    public var customMirror: Mirror { Mirror(self, children: []) }

    /// Hashes the parts that `==` compares.
    public func hash(into hasher: inout Hasher) {
        hasher.combine(host)
        hasher.combine(port)
        hasher.combine(kind)
        hasher.combine(user + password)
    }
}

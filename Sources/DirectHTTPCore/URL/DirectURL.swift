/// An http or https URL, parsed and normalised as the WHATWG URL standard says.
///
///     let base = try DirectURL("https://api.example.com/v1/")
///     let search = try DirectURL("items", relativeTo: base).appending(query: [("name", "nuts & bolts")])
public struct DirectURL: Sendable {
    package struct Parts: Sendable, Hashable {
        package var isSecure: Bool
        package var user = ""
        package var password = ""
        package var host: Host
        package var port: UInt16
        package var path = "/"
        package var query: String?
        package var fragment: String?
    }

    /// Shared, so that a copy is one reference, and holding what every request needs ready-made.
    package final class Storage: Sendable {
        package let parts: Parts
        /// The value of `Host` and `:authority`.
        package let authority: String
        /// The path and query, as they stand in the request line.
        package let target: String

        init(_ parts: Parts) {
            self.parts = parts
            authority = parts.port == (parts.isSecure ? 443 : 80) ? parts.host.text : "\(parts.host.text):\(parts.port)"
            target = parts.path + (parts.query.map { "?" + $0 } ?? "")
        }
    }

    package let storage: Storage

    package init(_ parts: Parts) { storage = Storage(parts) }

    package var parts: Parts { storage.parts }
    package var isSecure: Bool { storage.parts.isSecure }
    package var hasCredentials: Bool { !storage.parts.user.isEmpty || !storage.parts.password.isEmpty }

    /// `http` or `https`.
    public var scheme: String { isSecure ? "https" : "http" }
    /// The host in lower-case ASCII. An IPv6 address is in brackets.
    public var host: String { storage.parts.host.text }
    /// The port given in the URL, or else that of the scheme.
    public var port: UInt16 { storage.parts.port }
    /// The percent-encoded path, which starts with a slash.
    public var path: String { storage.parts.path }
    /// The percent-encoded query, without its question mark.
    public var query: String? { storage.parts.query }
    /// The percent-encoded fragment, without its number sign. It is never sent.
    public var fragment: String? { storage.parts.fragment }

    /// The whole URL, with its user name and password if it has any.
    public var absoluteString: String {
        let password = parts.password.isEmpty ? "" : ":" + parts.password
        return text(userInfo: hasCredentials ? "\(parts.user)\(password)@" : "")
    }

    /// The URL with these after any query that it has. They are percent-encoded, so any text is safe in them.
    public func appending(query items: [(name: String, value: String)]) -> DirectURL {
        guard !items.isEmpty else { return self }
        func encode(_ text: String) -> String {
            text.utf8.split(separator: 0x20, omittingEmptySubsequences: false).map { PercentEncoding.form.encode($0) }
                .joined(separator: "%20")
        }
        var parts = parts
        let pieces = [query ?? ""] + items.map { "\(encode($0.name))=\(encode($0.value))" }
        parts.query = pieces.filter { !$0.isEmpty }.joined(separator: "&")
        return DirectURL(parts)
    }

    package var withoutCredentials: String { text(userInfo: "") }

    /// Whether a request that moves from `other` to this URL must leave its secrets behind. From http to https on
    /// one host's default ports, it need not.
    package func crossesOrigin(from other: DirectURL) -> Bool { !hasSameOrigin(as: other) && !isUpgrade(of: other) }

    package func isUpgrade(of other: DirectURL) -> Bool {
        isSecure && !other.isSecure && port == 443 && other.port == 80 && host == other.host
    }

    package func hasSameOrigin(as other: DirectURL) -> Bool {
        isSecure == other.isSecure && hasSameHostAndPort(as: other)
    }

    package func hasSameHostAndPort(as other: DirectURL) -> Bool {
        storage === other.storage || (port == other.port && host == other.host)
    }

    private func text(userInfo: String) -> String {
        "\(scheme)://\(userInfo)\(storage.authority)\(storage.target)\(fragment.map { "#" + $0 } ?? "")"
    }
}

extension DirectURL: Hashable, CustomStringConvertible, CustomReflectable {
    /// Two are equal if all their parts are, credentials and fragment included.
    public static func == (left: DirectURL, right: DirectURL) -> Bool { left.parts == right.parts }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(parts) }

    /// The URL without its user name, password, query values and fragment. It is safe to log.
    public var description: String { Redactor.url(withoutCredentials.utf8) }

    /// Empty, so that `dump` shows no password either.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

/// An http or https URL, parsed and normalised as the WHATWG URL standard says. `ws` and `wss` become those two.
///
///     let base = try DirectURL("https://api.example.com/v1/")
///     let search = try DirectURL("items", relativeTo: base).appending(query: [("name", "nuts & bolts")])
public struct DirectURL: Sendable {
    /// Where the parts begin in `absoluteString`, each at its delimiter. One that is absent is empty.
    struct Offsets {
        var host: Int
        var port: Int
        var path: Int
        var query: Int
        var fragment: Int
    }

    /// The whole URL, with its user name and password if it has any.
    public let absoluteString: String
    let offsets: Offsets
    /// The port given in the URL, or else that of the scheme.
    public let port: UInt16
    package let isSecure: Bool

    /// `http` or `https`.
    public var scheme: String { isSecure ? "https" : "http" }
    /// The host in lower-case ASCII. An IPv6 address is in brackets.
    public var host: String { text(offsets.host..<offsets.port) }
    /// The percent-encoded path, which starts with a slash.
    public var path: String { text(offsets.path..<offsets.query) }
    /// The percent-encoded query, without its question mark.
    public var query: String? { offsets.query < offsets.fragment ? text(offsets.query + 1..<offsets.fragment) : nil }
    /// The percent-encoded fragment, without its number sign. It is never sent.
    public var fragment: String? { offsets.fragment < end ? text(offsets.fragment + 1..<end) : nil }

    /// The URL with `items` added to its query. Names and values are percent-encoded, so any text is safe in them.
    public func appending(query items: [(name: String, value: String)]) -> DirectURL {
        guard !items.isEmpty else { return self }
        var moved = offsets
        let capacity = items.reduce(end) { $0 + 2 + 3 * ($1.name.utf8.count + $1.value.utf8.count) }
        let text = String(unsafeUninitializedCapacity: capacity) { buffer in
            let output = UnsafeMutableRawBufferPointer(buffer)
            var size = offsets.fragment - offsets.query > 1 ? offsets.fragment : offsets.query
            with(0..<size) { output.copyMemory(from: $0) }
            for item in items {
                output[size] = UInt8(ascii: size == offsets.query ? "?" : "&")
                size = item.name.withBytes { PercentEncoding.component.encode($0, into: output, at: size + 1) }
                output[size] = UInt8(ascii: "=")
                size = item.value.withBytes { PercentEncoding.component.encode($0, into: output, at: size + 1) }
            }
            moved.fragment = size
            with(offsets.fragment..<end) {
                UnsafeMutableRawBufferPointer(rebasing: output[size...]).copyMemory(from: $0)
            }
            return size + end - offsets.fragment
        }
        return DirectURL(absoluteString: text, offsets: moved, port: port, isSecure: isSecure)
    }

    package var hasCredentials: Bool { offsets.host > schemeLength }
    package var parsedHost: Host { Host(canonical: host) }
    /// The host, and the port unless it is the scheme's.
    package var authority: String { text(offsets.host..<offsets.path) }
    /// The path and query, as they stand in the request line.
    package var target: String { text(offsets.path..<offsets.fragment) }
    package var withoutCredentials: String { text(0..<schemeLength) + text(offsets.host..<end) }

    package func withAuthority(_ body: (UnsafeRawBufferPointer) -> Void) { with(offsets.host..<offsets.path, body) }
    package func hasAuthority(_ authority: String) -> Bool {
        var isSame = false
        withAuthority { own in isSame = authority.withBytes { $0.count == own.count && $0.starts(withBytes: own) } }
        return isSame
    }

    package func withTarget(_ body: (UnsafeRawBufferPointer) -> Void) { with(offsets.path..<offsets.fragment, body) }

    /// Whether a request that moves from `other` to this URL must leave its secrets behind. From http to https on
    /// one host's default ports, it need not.
    package func crossesOrigin(from other: DirectURL) -> Bool {
        !hasSameOrigin(as: other)
            && !(isSecure && !other.isSecure && port == 443 && other.port == 80 && hasSameHost(as: other))
    }

    package func hasSameOrigin(as other: DirectURL) -> Bool {
        isSecure == other.isSecure && hasSameHostAndPort(as: other)
    }

    package func hasSameHostAndPort(as other: DirectURL) -> Bool { port == other.port && hasSameHost(as: other) }

    private func hasSameHost(as other: DirectURL) -> Bool {
        with(offsets.host..<offsets.port) { ours in
            other.with(other.offsets.host..<other.offsets.port) { ours.starts(withBytes: $0) && ours.count == $0.count }
        }
    }

    var schemeLength: Int { isSecure ? 8 : 7 }
    private var end: Int { absoluteString.utf8.count }

    func text(_ range: Range<Int>) -> String { with(range) { String(decoding: $0, as: UTF8.self) } }

    @inline(__always) func with<Result>(_ range: Range<Int>, _ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        absoluteString.withBytes { body($0.part(range)) }
    }
}

extension DirectURL: Hashable, CustomStringConvertible, CustomReflectable {
    /// Two are equal if all their parts are, credentials and fragment included.
    public static func == (left: DirectURL, right: DirectURL) -> Bool { left.absoluteString == right.absoluteString }

    /// Hashes the parts that `==` compares.
    public func hash(into hasher: inout Hasher) { hasher.combine(absoluteString) }

    /// The URL without its user name, password, query values and fragment. It is safe to log.
    public var description: String { Redactor.url(absoluteString.utf8) }

    /// An empty mirror, so that `dump` shows no password.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

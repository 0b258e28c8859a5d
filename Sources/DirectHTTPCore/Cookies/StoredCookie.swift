import DirectHTTPFoundation

/// A stored cookie. Its description leaves the value out.
public struct StoredCookie: Sendable, Hashable, CustomStringConvertible, CustomReflectable {
    var nameBytes: [UInt8]
    var valueBytes: [UInt8]
    var expiry: UnixTime?

    /// The host that set the cookie or, if ``includesSubdomains`` is true, the domain that the cookie named.
    public internal(set) var domain: String
    /// Whether the cookie is also sent to the names below ``domain``.
    public internal(set) var includesSubdomains = false
    /// The path that requests must be at or below.
    public internal(set) var path: String
    /// Whether the cookie has the `Secure` attribute, which keeps it off cleartext connections.
    public internal(set) var isSecure = false
    /// Whether the cookie has the `HttpOnly` attribute.
    public internal(set) var isHTTPOnly = false

    /// The name. Only a cookie from a file can have an empty name, and is then sent as its bare value.
    public var name: String { String(decoding: nameBytes, as: UTF8.self) }
    /// The value.
    public var value: String { String(decoding: valueBytes, as: UTF8.self) }
    /// When the cookie expires. Nil for a session cookie.
    public var expires: Date? { expiry.map { Date(timeIntervalSince1970: Double($0)) } }

    /// The name, domain and path.
    public var description: String { "\(name) for \(domain)\(path)".printable }

    /// An empty mirror, so that `dump` shows no value.
    public var customMirror: Mirror { Mirror(self, children: []) }

    /// Neither a header nor a cookie file could hold a control character, a tab included. A domain with an empty
    /// label would come back from a file as another one: `.co.uk`, which is no public suffix, as `co.uk`.
    var isWellFormed: Bool {
        !nameBytes.contains { $0.isOne(of: "=;") } && !valueBytes.contains { ";" ~= $0 }
            && !(nameBytes + valueBytes + path.utf8).contains(where: \.isControl)
            && !domain.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false).contains {
                $0.isEmpty
            }
    }

    /// RFC 6265, section 5.1.4.
    func covers(path other: UnsafeRawBufferPointer) -> Bool {
        path.withBytes { path in
            other.starts(withBytes: path)
                && (other.count == path.count || "/" ~= other[path.count] || path.last == UInt8(ascii: "/"))
        }
    }

    /// RFC 6265, section 5.1.3.
    static func name(_ name: String, isWithin domain: String) -> Bool { name == domain || name.hasSuffix("." + domain) }
}

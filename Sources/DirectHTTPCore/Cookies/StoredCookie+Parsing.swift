extension StoredCookie {
    /// Whether anyone can register under `domain`, or under a name between it and `host`. Nil where no list is at hand.
    package typealias PublicSuffixTest = @Sendable (_ domain: String, _ host: String) -> Bool

    private static let longestAttribute = 1024

    /// Reads a `Set-Cookie` value (RFC 6265, sections 5.2 and 5.3). Nil if the cookie is to be ignored.
    package init?(
        setCookie text: ArraySlice<UInt8>, in scope: CookieScope, now: UnixTime, isPublicSuffix: PublicSuffixTest?
    ) {
        let pieces = text.split(separator: UInt8(ascii: ";"), omittingEmptySubsequences: false)
        var name = pieces[0]
        guard let value = name.removeSuffix(from: "=") else { return nil }
        var attributes: [String: ArraySlice<UInt8>] = [:]
        var (maxAge, expires): (Int?, UnixTime?)
        for var key in pieces.dropFirst() {
            let value = (key.removeSuffix(from: "=") ?? []).trimming()
            guard value.count <= Self.longestAttribute else { continue }
            // Of each attribute, the last that can be read holds.
            switch String(decoding: key.trimming().prefix(16), as: UTF8.self).asciiLowercased {
            case "max-age": maxAge = Self.seconds(value) ?? maxAge
            case "expires": expires = CookieDate.parse(value) ?? expires
            case "domain" where value.isEmpty: break
            case let key where ["domain", "path", "secure", "httponly"].contains(key): attributes[key] = value
            default: break
            }
        }

        let givenPath = attributes["path"].flatMap { $0.first == UInt8(ascii: "/") ? String(rawBytes: $0) : nil }
        self.init(
            nameBytes: Array(name.trimming()), valueBytes: Array(value.trimming()),
            expiry: maxAge.map { now + $0 } ?? expires,
            domain: scope.host.bareName, path: givenPath ?? Self.defaultPath(of: scope.url),
            isSecure: attributes["secure"] != nil, isHTTPOnly: attributes["httponly"] != nil)
        guard path.utf8.count <= Self.longestAttribute, !nameBytes.isEmpty, isWellFormed, scope.isSecure || !isSecure,
            keepsPromiseOfName(namesDomain: attributes["domain"] != nil, path: givenPath),
            attributes["domain"].map({ widen(to: $0, from: scope.host, isPublicSuffix: isPublicSuffix) }) ?? true
        else { return nil }
    }

    private static func seconds(_ text: ArraySlice<UInt8>) -> Int? {
        let digits = text.first == UInt8(ascii: "-") ? text.dropFirst() : text
        guard let seconds = digits.clampedDecimalValue else { return nil }
        return digits.count < text.count ? 0 : min(seconds, 1 << 40)
    }

    private static func defaultPath(of url: DirectURL) -> String {
        let path = url.path.utf8
        let folder = path[..<(path.lastIndex(of: UInt8(ascii: "/")) ?? path.startIndex)]
        return folder.isEmpty ? "/" : String(decoding: folder, as: UTF8.self)
    }

    /// The `__Secure-` and `__Host-` prefixes.
    private func keepsPromiseOfName(namesDomain: Bool, path: String?) -> Bool {
        if nameBytes.prefix(7).equalsIgnoringCase("__host-") { return isSecure && !namesDomain && path == "/" }
        return isSecure || !nameBytes.prefix(9).equalsIgnoringCase("__secure-")
    }

    /// Returns whether the host may name this domain. Without a list of public suffixes the cookie stays with the host.
    private mutating func widen(to attribute: ArraySlice<UInt8>, from host: Host, isPublicSuffix: PublicSuffixTest?)
        -> Bool
    {
        let wider = String(decoding: attribute.dropFirst(attribute.first == UInt8(ascii: ".") ? 1 : 0), as: UTF8.self)
            .asciiLowercased
        guard !wider.isEmpty else { return true }
        guard host.address == nil else { return wider == domain }
        guard Self.name(domain, isWithin: wider) else { return false }
        guard let isPublicSuffix else { return true }
        guard !isPublicSuffix(wider, domain) else { return wider == domain }
        domain = wider
        includesSubdomains = true
        return true
    }
}

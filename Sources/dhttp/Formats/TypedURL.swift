/// A URL taken apart as curl does it (RFC 3986), so that its path and query stay as they were typed.
struct TypedURL: Equatable {
    /// The scheme and the authority.
    private(set) var origin: [UInt8]
    private(set) var path: [UInt8] = []
    var query: [UInt8]?
    private(set) var fragment: [UInt8]?

    private static let slash = UInt8(ascii: "/")

    init(_ text: [UInt8], defaultScheme: String) {
        let scheme = Self.scheme(of: text)
        let rest = text.dropFirst(scheme?.count ?? 0).drop { scheme != nil && $0 == Self.slash }
        let authority = rest.prefix { !"/?#".utf8.contains($0) }
        origin = (scheme ?? Array("\(defaultScheme):".utf8)) + "//".utf8 + authority
        let path = takeQueryAndFragment(from: rest[authority.endIndex...])
        self.path = path.isEmpty ? [Self.slash] : path
    }

    var scheme: String { String(decoding: origin.prefix { $0 != UInt8(ascii: ":") }, as: UTF8.self).lowercased() }
    var isWebSocket: Bool { scheme == "ws" || scheme == "wss" }

    /// The path and query, with only spaces and bytes outside ASCII percent-encoded.
    var target: String {
        (path + (query.map { "?".utf8 + $0 } ?? [])).reduce(into: "") { text, byte in
            text +=
                byte == 0x20 || byte >= 0x80
                ? "%" + String(byte, radix: 16, uppercase: true) : String(Unicode.Scalar(byte))
        }
    }

    /// RFC 3986, section 5.2.2, but for the dot segments.
    func resolving(_ reference: [UInt8]) -> TypedURL {
        guard Self.scheme(of: reference) == nil else { return TypedURL(reference, defaultScheme: "") }
        guard !reference.starts(with: "//".utf8) else {
            return TypedURL((Self.scheme(of: origin) ?? []) + reference, defaultScheme: "")
        }
        var url = self
        let relative = url.takeQueryAndFragment(from: reference[...])
        if relative.isEmpty {
            url.query = url.query ?? query
        } else {
            url.path = (relative[0] == Self.slash ? [] : path[...(path.lastIndex(of: Self.slash) ?? 0)]) + relative
        }
        return url
    }

    /// RFC 3986, section 5.2.4.
    mutating func removeDotSegments() {
        let segments = path.dropFirst().split(separator: Self.slash, omittingEmptySubsequences: false)
        var kept: [ArraySlice<UInt8>] = []
        for (index, segment) in segments.enumerated() {
            let isParent = segment.elementsEqual("..".utf8)
            guard isParent || segment.elementsEqual(".".utf8) else {
                kept.append(segment)
                continue
            }
            if isParent { _ = kept.popLast() }
            if index == segments.count - 1 { kept.append([]) }
        }
        path = kept.isEmpty ? [Self.slash] : kept.reduce(into: []) { $0 += [Self.slash] + $1 }
    }

    mutating func append(toPath name: [UInt8]) { path += name }

    mutating func append(toQuery part: [UInt8]) {
        guard !part.isEmpty else { return }
        let old = query ?? []
        query = old + (old.isEmpty || old.last == UInt8(ascii: "&") ? [] : Array("&".utf8)) + part
    }

    /// Returns what is before them.
    private mutating func takeQueryAndFragment(from text: ArraySlice<UInt8>) -> [UInt8] {
        let target = text.prefix { $0 != UInt8(ascii: "#") }
        let path = target.prefix { $0 != UInt8(ascii: "?") }
        fragment = target.count < text.count ? Array(text.dropFirst(target.count + 1)) : nil
        query = path.count < target.count ? Array(target.dropFirst(path.count + 1)) : nil
        return Array(path)
    }

    /// With its colon. Without a slash after it, `name:80` is a host and a port.
    private static func scheme(of text: [UInt8]) -> [UInt8]? {
        let name = text.prefix {
            (0x61...0x7A).contains($0 | 0x20) || (0x30...0x39).contains($0) || "+-.".utf8.contains($0)
        }
        return !name.isEmpty && text.dropFirst(name.count).starts(with: ":/".utf8) ? Array(name) + ":".utf8 : nil
    }
}

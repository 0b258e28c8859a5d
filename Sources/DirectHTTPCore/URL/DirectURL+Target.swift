extension DirectURL {
    /// The URL with one more segment in its path. It is percent-encoded, slashes included, so any text stays one
    /// segment.
    ///
    ///     let user = try request.url.appending(path: "users").appending(path: "a/b")
    ///
    /// An empty segment, `.` and `..` are errors: however they are written, a server takes them for another resource.
    public func appending(path segment: String) throws(DirectError) -> DirectURL {
        guard !["", ".", ".."].contains(segment) else {
            throw DirectError(.invalidURL, "\(segment.quoted) cannot be a segment of a path")
        }
        var parts = parts
        parts.path +=
            (parts.path.utf8.last == UInt8(ascii: "/") ? "" : "/") + PercentEncoding.component.encode(segment.utf8)
        return DirectURL(parts)
    }

    /// The URL with a path and query that are sent exactly as given, as a gateway or a signature may need.
    ///
    ///     request.url = try request.url.withVerbatimTarget("/a/../b?q='x'")
    ///
    /// The target must start with a slash, and hold no space, control character or `#`.
    public func withVerbatimTarget(_ target: String) throws(DirectError) -> DirectURL {
        var path = ArraySlice(target.utf8)
        guard path.first == UInt8(ascii: "/"), !path.contains(where: { $0.isControl || $0.isOne(of: " #") }) else {
            throw DirectError(
                .invalidURL, "a verbatim target must start with a slash, and hold no space, control character or #")
        }
        var parts = parts
        parts.query = path.removeSuffix(from: "?").map { String(decoding: $0, as: UTF8.self) }
        parts.path = String(decoding: path, as: UTF8.self)
        return DirectURL(parts)
    }
}

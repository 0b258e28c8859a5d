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
        guard target.utf8.first == UInt8(ascii: "/"),
            !target.withBytes({ $0.contains { $0.isControl || " " ~= $0 || "#" ~= $0 } })
        else {
            throw DirectError(
                .invalidURL, "a verbatim target must start with a slash, and hold no space, control character or #")
        }
        var moved = offsets
        moved.fragment = offsets.path + target.utf8.count
        moved.query = offsets.path + target.withBytes { $0.firstIndex(of: UInt8(ascii: "?")) ?? $0.count }
        let fragment = offsets.fragment..<absoluteString.utf8.count
        let text = String(unsafeUninitializedCapacity: moved.fragment + fragment.count) { buffer in
            var rest = UnsafeMutableRawBufferPointer(buffer)
            func add(_ bytes: UnsafeRawBufferPointer) {
                rest.copyMemory(from: bytes)
                rest = UnsafeMutableRawBufferPointer(rebasing: rest[bytes.count...])
            }
            with(0..<offsets.path, add)
            target.withBytes(add)
            with(fragment, add)
            return moved.fragment + fragment.count
        }
        return DirectURL(absoluteString: text, offsets: moved, port: port, isSecure: isSecure)
    }
}

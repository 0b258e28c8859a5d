import DirectHTTPCore

/// Turns a request's head into HTTP/2's list of headers (RFC 9113, section 8).
enum HTTP2Headers {
    private static let connectionHeaders = [
        "connection", "keep-alive", "proxy-connection", "upgrade", "http2-settings",
    ]

    /// Writes each name and value end to end and reports their lengths. nghttp2 puts the names in lower case.
    @inline(__always) static func write(_ head: OutgoingHead, to output: OutputBuffer, wrote: (Int, Int) -> Void) {
        func add(_ name: StaticString, _ value: String) {
            output.append(literal: name)
            output.append(value)
            wrote(name.utf8CodeUnitCount, value.utf8.count)
        }
        func add(_ headers: HeaderFields, filtering: Bool) {
            headers.storage.withUnsafeBytes { storage in
                for entry in headers.entries where !filtering || isAllowed(storage[entry.name], storage[entry.value]) {
                    output.append(UnsafeRawBufferPointer(rebasing: storage[entry.name]))
                    output.append(UnsafeRawBufferPointer(rebasing: storage[entry.value]))
                    wrote(entry.name.count, entry.value.count)
                }
            }
        }
        add(":method", head.method.rawValue)
        add(":scheme", head.url.scheme)
        add(":authority", head.authority)
        add(":path", head.url.storage.target)
        add(head.defaultHeaders, filtering: false)
        add(head.headers, filtering: true)
        if case .length(let length) = head.content { add("content-length", String(length)) }
    }

    private static func isAllowed(_ name: Slice<UnsafeRawBufferPointer>, _ value: Slice<UnsafeRawBufferPointer>) -> Bool
    {
        if name.equalsIgnoringCase("te") { return value.equalsIgnoringCase("trailers") }
        return !connectionHeaders.contains { name.equalsIgnoringCase($0) }
    }
}

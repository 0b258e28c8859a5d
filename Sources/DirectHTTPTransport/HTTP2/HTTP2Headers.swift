import DirectHTTPCore

/// Turns a request's head into the list of headers of HTTP/2 (RFC 9113, section 8), which HTTP/3 has too.
enum HTTP2Headers {
    /// Writes each name and value end to end and reports their lengths. nghttp2 puts the names in lower case.
    @inline(__always) static func write(_ head: OutgoingHead, to output: OutputBuffer, wrote: (Int, Int) -> Void) {
        func add(_ name: StaticString, _ value: UnsafeRawBufferPointer) {
            output.append(literal: name)
            output.append(value)
            wrote(name.utf8CodeUnitCount, value.count)
        }
        (head.isWebSocket ? "CONNECT" : head.method.rawValue).withBytes { add(":method", $0) }
        if head.isWebSocket { "websocket".withBytes { add(":protocol", $0) } }
        head.url.scheme.withBytes { add(":scheme", $0) }
        head.withAuthority { add(":authority", $0) }
        head.withTarget { add(":path", $0) }
        head.forEachHeader { kind, name, value in
            guard kind != .connection, kind != .hopByHop, kind != .te || value.matches("trailers") else { return }
            output.append(name)
            output.append(value)
            wrote(name.count, value.count)
        }
        if case .length(let length) = head.content { String(length).withBytes { add("content-length", $0) } }
    }

    static func write(trailers: HeaderFields, to output: OutputBuffer, wrote: (Int, Int) -> Void) {
        trailers.table.forEachEntry { _, name, value in
            output.append(name)
            output.append(value)
            wrote(name.count, value.count)
        }
    }
}

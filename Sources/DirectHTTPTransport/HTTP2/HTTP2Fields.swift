import DirectHTTPCore

/// Turns a request's head into HTTP/2's list of fields (RFC 9113, section 8).
enum HTTP2Fields {
    private static let connectionFields = ["connection", "keep-alive", "proxy-connection", "upgrade", "http2-settings"]

    /// Writes each name and value end to end and reports their lengths. nghttp2 puts the names in lower case.
    @inline(__always) static func write(_ head: OutgoingHead, to output: OutputBuffer, wrote: (Int, Int) -> Void) {
        func add(_ name: StaticString, _ value: String) {
            output.append(literal: name)
            output.append(value)
            wrote(name.utf8CodeUnitCount, value.utf8.count)
        }
        func add(_ fields: HeaderFields, filtering: Bool) {
            fields.storage.withUnsafeBytes { storage in
                for entry in fields.entries where !filtering || isAllowed(storage[entry.name], storage[entry.value]) {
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
        add(head.defaultFields, filtering: false)
        add(head.fields, filtering: true)
        if case .length(let length) = head.content { add("content-length", String(length)) }
    }

    private static func isAllowed(_ name: Slice<UnsafeRawBufferPointer>, _ value: Slice<UnsafeRawBufferPointer>) -> Bool
    {
        if name.equalsIgnoringCase("te") { return value.equalsIgnoringCase("trailers") }
        return !connectionFields.contains { name.equalsIgnoringCase($0) }
    }
}

/// Gathers one header block into the same single buffer that an HTTP/1 head lives in.
struct HeaderBlock {
    private var storage: [UInt8] = []
    private var entries: [HeaderFields.Entry] = []
    private(set) var status: Int?
    private(set) var contentLength: Int?

    /// nghttp2 has checked the order and the syntax of the fields.
    mutating func add(
        name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer, limits: ResponseLimits
    ) throws(DirectError) {
        guard name.first != UInt8(ascii: ":") else {
            status = value.decimalValue
            return
        }
        let value = UnsafeRawBufferPointer(rebasing: value.trimming())
        guard entries.count < limits.fields else { throw limits.tooManyFields }
        // Each field counts as it would in HTTP/1: with a colon, a space and a line end.
        guard storage.count + name.count + value.count + 4 * (entries.count + 1) <= limits.headBytes else {
            throw limits.headTooLarge
        }
        if entries.isEmpty {
            storage.reserveCapacity(480)
            entries.reserveCapacity(16)
        }
        if name.count == 14, name.equalsIgnoringCase("content-length") { contentLength = value.decimalValue }
        let start = storage.count
        storage.append(bytes: name)
        storage.append(bytes: value)
        entries.append(HeaderFields.Entry(name: start..<start + name.count, value: start + name.count..<storage.count))
    }

    var fields: HeaderFields { HeaderFields(storage: storage, entries: entries) }
}

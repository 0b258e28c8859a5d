import DirectHTTPCore

/// Gathers a connection's header blocks, one at a time, into the same single buffer that an HTTP/1 head lives in.
struct HeaderBlock {
    private static let usualSize = 1 << 10

    private let failure: DirectError.Code
    private var storage = OutputBuffer(capacity: usualSize)
    private var entries: [HeaderTable.Entry] = []
    private var limits = ResponseLimits()
    private var droppedSize = 0
    private(set) var status: Int?
    private var contentLength: Int?

    init(failure: DirectError.Code) { self.failure = failure }

    mutating func begin(limits: ResponseLimits) {
        if storage.count > 16 * Self.usualSize {
            storage = OutputBuffer(capacity: Self.usualSize)
            entries = []
        }
        storage.removeAll()
        entries.removeAll(keepingCapacity: true)
        self.limits = limits
        droppedSize = 0
        status = nil
        contentLength = nil
    }

    /// The library has checked the order and the syntax of the headers, and that their names are in lower case.
    mutating func add(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer) throws(DirectError) {
        guard name.first != UInt8(ascii: ":") else {
            // nghttp2 takes any three digits, and would go on as if 042 were final.
            guard let code = value.decimalValue, code >= 100 else {
                throw DirectError(
                    failure, "the status \(String(decoding: value, as: UTF8.self).quoted) is not valid")
            }
            status = code
            return
        }
        let value = value.trimmed
        let start = storage.count
        let middle = storage.count + name.count
        guard entries.count < limits.headers else { throw limits.tooManyHeaders }
        // Each header counts as it would in HTTP/1: with a colon, a space and a line end.
        guard middle + value.count + 4 * (entries.count + 1) <= limits.headBytes else { throw limits.headTooLarge }
        storage.append(name)
        storage.append(value)
        let entry = HeaderTable.Entry(name: start..<middle, value: middle..<storage.count, in: storage.bytes)
        if entry.kind == .contentLength { contentLength = value.decimalValue }
        entries.append(entry)
    }

    /// False once as much has been left out as a whole head may hold.
    mutating func drop(size: Int) -> Bool {
        droppedSize += size + 4
        return droppedSize <= limits.headBytes
    }

    var headers: HeaderFields { HeaderFields(HeaderTable(text: storage.bytes, entries: entries)) }

    @inline(__always) func head(status: Int, version: ProtocolVersion, answering request: OutgoingHead) -> IncomingHead
    {
        var head = IncomingHead(version: version, status: ResponseStatus(code: status), headers: headers)
        head.bodyLength = head.hasNoContent(answeringHead: request.method == .head) ? 0 : contentLength
        return head
    }
}

import DirectHTTPCore

/// Gathers a head or trailers of HTTP/2 or HTTP/3 into the same single buffer that an HTTP/1 head lives in.
///
/// It keeps, leaves out and refuses what `SectionParser` does, so that a response does not change with its protocol.
/// The checks of nghttp2 and nghttp3 are not used: they differ, and nghttp3 drops headers without a word.
final class HeaderBlock {
    private static let usualSize = 1 << 10

    private let storage = OutputBuffer(capacity: usualSize)
    private var entries: [HeaderTable.Entry] = []
    private var limits = ResponseLimits()
    private var size = 0
    private(set) var status: Int?
    private var contentLength: Int?
    /// Set by a `Content-Length` that is not one number, or by a transfer coding.
    private var hasAmbiguousEnd = false

    func begin(limits: ResponseLimits) {
        let wasLarge = storage.count > 16 * Self.usualSize
        storage.removeAll()
        if wasLarge { storage.resize(to: Self.usualSize) }
        entries.removeAll(keepingCapacity: !wasLarge)
        self.limits = limits
        (size, status, contentLength, hasAmbiguousEnd) = (0, nil, nil, false)
    }

    func add(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer) throws(DirectError) {
        guard name.first != UInt8(ascii: ":") else { return try setStatus(name: name, value: value) }
        let value = value.trimmed
        // Each header counts as it would in HTTP/1: with a colon, a space and a line end.
        size += name.count + value.count + 4
        guard size <= limits.headBytes else { throw limits.headTooLarge }
        // The copy is a line of HTTP/1 with zeros behind it, so that even a short one is checked with vectors.
        let start = storage.count
        storage.append(name)
        storage.append(literal: ":")
        storage.append(value)
        let (end, valueStart) = (storage.count, storage.count - value.count)
        let padding = storage.space(16)
        padding.storeBytes(of: 0, as: UInt128.self)
        let text = UnsafeRawBufferPointer(start: storage.bytes.baseAddress, count: end + padding.count)
        var rest = name
        let token = rest.take(text.indexOfTokenEnd(from: start) - start)
        guard
            text.indexOfLowByte(from: start + token.count) == end || !(Self.breaksLine(rest) || Self.breaksLine(value))
        else { throw .malformed("a header holds a NUL or a line break") }
        guard !token.isEmpty, rest.trimmed.isEmpty else {
            if KnownHeader.canDrop(name), KnownHeader.canDrop(value) { return }
            throw .malformed("a header about the body has an invalid name")
        }
        guard entries.count < limits.headers else { throw limits.tooManyHeaders }
        let entry = HeaderTable.Entry(name: start..<start + token.count, value: valueStart..<end, in: text)
        entries.append(entry)
        guard entry.kind == .contentLength || entry.kind == .transferEncoding else { return }
        guard rest.isEmpty else { throw .malformed("a blank follows the name of a framing header") }
        var members = value
        repeat {
            let member = members.take(members.firstIndex(of: UInt8(ascii: ",")) ?? .max).trimmed
            if entry.kind == .transferEncoding {
                if !member.matches("identity") { hasAmbiguousEnd = true }
            } else if let length = member.decimalValue, length == contentLength ?? length {
                contentLength = length
            } else {
                hasAmbiguousEnd = true
            }
        } while !members.take(1).isEmpty
    }

    private func setStatus(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer) throws(DirectError) {
        guard name.matches(":status"), status == nil, size == 0 else {
            throw .malformed("the pseudo-header \(String(decoding: name, as: UTF8.self).quoted) is out of place")
        }
        guard value.count == 3, let code = value.decimalValue, code >= 100, code != 101 else {
            throw .malformed("the status \(String(decoding: value, as: UTF8.self).quoted) is not valid")
        }
        status = code
    }

    private static func breaksLine(_ bytes: UnsafeRawBufferPointer) -> Bool {
        bytes.contains { $0 == 0 || $0 == .lineFeed || $0 == .carriageReturn }
    }

    var headers: HeaderFields { HeaderFields(HeaderTable(text: storage.bytes, entries: entries)) }

    @inline(__always) func head(status: Int, version: ProtocolVersion, answering request: OutgoingHead)
        throws(DirectError) -> IncomingHead
    {
        var head = IncomingHead(version: version, status: ResponseStatus(code: status), headers: headers)
        // The stream is a tunnel then, whatever length the head states (RFC 9110, section 9.3.6).
        if request.isWebSocket, head.acceptsWebSocket { return head }
        let isEmpty = head.hasNoContent(answeringHead: request.method.isHead)
        guard isEmpty || !hasAmbiguousEnd else {
            throw .malformed("it has a transfer coding, or a Content-Length that is not one number")
        }
        head.bodyLength = isEmpty ? 0 : contentLength
        return consume head
    }
}

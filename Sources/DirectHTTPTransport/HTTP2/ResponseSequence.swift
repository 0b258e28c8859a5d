import DirectHTTPCore

/// Checks the order of a response's parts on a stream of HTTP/2 or HTTP/3, and the length of its body (RFC 9113,
/// section 8.1; RFC 9114, section 4.1).
struct ResponseSequence {
    enum Part {
        case interim(status: Int)
        case head(IncomingHead)
        case trailers
    }

    private var interimCount = 0
    private var hasHead = false
    /// How much of the body is to come, if the head has said.
    private var remaining: Int?
    private var trailers: HeaderFields?

    @inline(__always) mutating func receive(
        _ block: HeaderBlock, version: ProtocolVersion, answering request: OutgoingHead, limits: ResponseLimits
    ) throws(DirectError) -> Part {
        guard let status = block.status, !hasHead else {
            guard hasHead else { throw .malformed("it has no status") }
            guard block.status == nil, trailers == nil else { throw .malformed("it has headers out of place") }
            trailers = block.headers
            return .trailers
        }
        guard status >= 200 else {
            interimCount += 1
            guard interimCount <= limits.interimResponses else { throw limits.tooManyInterimResponses }
            return .interim(status: status)
        }
        var head = IncomingHead(version: version, status: ResponseStatus(code: status), headers: block.headers)
        if request.isWebSocket, head.acceptsWebSocket {
            // The stream is a tunnel now, whatever length the head states (RFC 9110, section 9.3.6).
        } else if head.hasNoContent(answeringHead: request.method == .head) {
            head.bodyLength = 0
        } else {
            guard !block.hasAmbiguousEnd else {
                throw .malformed("it has a transfer coding, or a Content-Length that is not one number")
            }
            head.bodyLength = block.contentLength
        }
        (hasHead, remaining) = (true, head.bodyLength)
        return .head(head)
    }

    mutating func receiveBody(count: Int) throws(DirectError) {
        guard hasHead, trailers == nil else { throw .malformed("it has data before its head or after its trailers") }
        guard count <= remaining ?? count else { throw .malformed("its body is longer than its head says") }
        remaining? -= count
    }

    /// The stream has ended. Returns the trailers.
    func end() throws(DirectError) -> HeaderFields {
        guard hasHead else { throw .malformed("its stream ended before a final status") }
        guard remaining ?? 0 == 0 else { throw .malformed("its body is shorter than its Content-Length") }
        return trailers ?? HeaderFields()
    }
}

extension DirectError {
    /// `HTTP3Connection` gives it the code of its own protocol.
    static func malformed(_ reason: String) -> DirectError {
        DirectError(.http2StreamFailed, "the response is malformed: \(reason)")
    }

    var isMalformed: Bool { code == .http2StreamFailed }
}

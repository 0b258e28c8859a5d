/// Where a response's body ends and whether the connection outlives it (RFC 9112, sections 6.3 and 9.3).
struct Framing {
    enum Body: Equatable {
        case length(Int)
        case chunked
        case untilClose
    }

    let body: Body
    let keepsAlive: Bool
    /// Chunks have won over a `Content-Length`, which nobody must go by afterwards.
    var overridesLength = false

    init(of head: IncomingHead, answeringHead: Bool) throws(DirectError) {
        var headers = FramingHeaders()
        head.headers.table.forEachEntry { kind, _, value in
            if kind != .other { headers.note(kind, value: value) }
        }
        let persists = !headers.saysClose && (head.version == .http11 || headers.saysKeepAlive)
        if head.hasNoContent(answeringHead: answeringHead) {
            body = .length(0)
            // A 204 that announces content may go on to send it, and that must not become the next response.
            keepsAlive = persists && !(head.status.code == 204 && (headers.length ?? 0 > 0 || headers.hasCodings))
        } else {
            body = try headers.body(in: head.version)
            overridesLength = body == .chunked && headers.length != nil
            // A server that contradicts itself may have meant another end, so nothing more is read from it.
            keepsAlive = persists && body != .untilClose && !overridesLength && headers.chunkedCount < 2
        }
    }
}

private struct FramingHeaders {
    var length: Int?
    var hasBadLength = false
    var hasCodings = false
    var chunkedCount = 0
    var hasOtherCoding = false
    var saysClose = false
    var saysKeepAlive = false

    mutating func note(_ kind: KnownHeader, value: UnsafeRawBufferPointer) {
        if kind == .contentLength {
            value.forEachMember { member in
                let number = member.decimalValue
                if number == nil || (length != nil && length != number) { hasBadLength = true }
                length = number
            }
        } else if kind == .transferEncoding {
            value.forEachMember { member in
                guard !member.matches("identity") else { return }
                hasCodings = true
                if member.matches("chunked") { chunkedCount += 1 } else if !member.isEmpty { hasOtherCoding = true }
            }
        } else if kind == .connection {
            value.forEachMember { member in
                if member.matches("close") { saysClose = true }
                if member.matches("keep-alive") { saysKeepAlive = true }
            }
        }
    }

    func body(in version: ProtocolVersion) throws(DirectError) -> Framing.Body {
        func ambiguous(_ reason: String) -> DirectError {
            DirectError(.invalidResponse, "the end of the response's body is ambiguous: \(reason)")
        }
        guard !hasBadLength else { throw ambiguous("Content-Length is not one number") }
        guard hasCodings else { return length.map(Framing.Body.length) ?? .untilClose }
        guard version == .http11 else { throw ambiguous("HTTP/1.0 has no Transfer-Encoding") }
        guard chunkedCount > 0, !hasOtherCoding else { throw ambiguous("Transfer-Encoding is not just chunked") }
        return .chunked
    }
}

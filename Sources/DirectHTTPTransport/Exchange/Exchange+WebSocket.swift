import DirectHTTPCore
import DirectHTTPFoundation

/// An exchange whose request was a WebSocket handshake goes on as the socket's two byte streams.
extension Exchange {
    /// What the server has agreed to. Throws if its answer is no WebSocket handshake.
    package func terms(of answer: IncomingHead) throws(DirectError) -> WebSocketTerms {
        if answer.version.major == 1 {
            let proof = Digest.sha1.hash(((head.webSocketKey ?? "") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").utf8)
            guard answer.headers.tokens("upgrade") == ["websocket"],
                answer.headers.tokens("connection").contains("upgrade")
            else {
                throw .badHandshake("it does not upgrade to websocket")
            }
            guard answer.headers["sec-websocket-accept"] == Data(proof).base64EncodedString() else {
                throw .badHandshake("Sec-WebSocket-Accept does not fit the key")
            }
        }
        return try WebSocketTerms(answer: answer.headers, to: head.headers)
    }

    /// Hands over what has come since the head.
    func attach(_ link: WebSocketLink) {
        let (bytes, failure) = mailbox.takeAll()
        bytes.withUnsafeBytes(link.received)
        guard !hasEnded else { return link.ended(after: failure ?? .webSocketLost) }
        self.link = link
    }
}

extension IncomingHead {
    /// RFC 6455, section 4.1, and RFC 8441, section 5.
    package var acceptsWebSocket: Bool { version.major == 1 ? status.code == 101 : status.isSuccessful }
}

extension DirectError {
    static var webSocketLost: DirectError {
        DirectError(.truncatedResponse, "the connection closed without a Close frame", phase: .body)
    }
}

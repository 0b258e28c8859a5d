import DirectHTTP
import Testing

/// The channel holds back wake-ups, reads and a handshake's end. None may wait for something that is not coming.
@Suite(.takesTurns) struct ChannelTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases) func aFastBodyThatPausesIsDeliveredUpToThePause(wire: Wire) async throws {
        let (pieces, seen) = ([noise(100_000), noise(10), noise(70_000), noise(1), noise(900_000)], Watched(0))
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            let headers: HeaderFields = ["Content-Length": "\(pieces.joined().count)"]
            if wire == .http2 {
                try peer.sendHeaders(status: 200, headers, on: request.stream)
            } else {
                try peer.write("HTTP/1.1 200 OK\r\nContent-Length: \(pieces.joined().count)\r\n\r\n")
            }
            var sent = 0
            for piece in pieces {
                sent += piece.count
                let isLast = sent == pieces.joined().count
                try wire == .http2 ? peer.sendData(piece, on: request.stream, endsStream: isLast) : peer.write(piece)
                try seen.block { [sent] in $0 == sent }
            }
            peer.waitForClose()
        }
        let body = try await client.stream(server.request()) { _, body in
            try await body.reduce(into: [UInt8]()) { all, chunk in
                all += chunk
                seen.update { [count = all.count] in $0 = count }
            }
        }
        #expect(body == Array(pieces.joined()))
    }

    /// The loop is held while the body's last bytes arrive, so one read both fills the reader's window and ends the body.
    @Test func aConnectionWhoseBodyEndsBeyondAFullWindowIsReadAgain() async throws {
        let (first, last, isHeld, isSent) = (255 << 10, 40 << 10, Latch(), Latch())
        let server = try TestServer(.http1) { peer in
            try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: \(first + last)\r\n\r\n".bytes + noise(first))
            try isHeld.block()
            try peer.write(noise(last))
            isSent.open()
            try peer.serve { _ in Answer(body: "next") }
        }
        try await client.stream(server.request()) { _, body in
            while body.metrics.bodyBytesReceived < first { await Task.yield() }
            try await Task(executorPreference: client.taskExecutors[0]) {
                isHeld.open()
                try isSent.block { $0 }
            }.value
            while body.metrics.bodyBytesReceived < 256 << 10 { await Task.yield() }
            #expect(try await body.collect(upTo: .max).count == first + last)
        }
        let next = try await client.send(server.request())
        #expect(next.text == "next")
        #expect(next.metrics.isConnectionReused)
    }

    @Test func aHandshakeEndsThoughTheServerIsRefused() async throws {
        let server = try TestServer.presenting(.site(issuer: nil))
        #expect(try await server.refusal(under: nil)?.code == .certificateSelfSigned)
        #expect(server.log.value.handshakes.count == 1)
    }

    @Test func aHandshakeEndsThoughNoRequestFollows() async throws {
        let isAccepted = Latch()
        let server = try TestServer(.http1) { peer in
            isAccepted.open()
            peer.waitForClose()
        }
        try await client.preconnect(for: server.request())
        try await isAccepted.wait()
        #expect(server.connectionCount == 1)
        #expect(server.requests.isEmpty)
    }
}

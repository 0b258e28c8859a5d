import DirectHTTP
import Foundation
import Testing

/// The servers pause between reads to stand in for a slow link. Each pause is a small part of any timeout.
@Suite(.takesTurns) struct SlowPeerTests {
    @Test func anUploadThatThePeerKeepsTakingIsNotSilent() async throws {
        let server = try TestServer(tls: nil) { peer in
            peer.socket.set(SO_RCVBUF, Int32(16 << 10))
            let request = try peer.readHead()
            while let piece = try peer.readBody(of: request) { usleep(UInt32(piece.count * 4)) }
            try peer.send(Answer(body: "ok"), to: request)
        }
        let client = DirectClient.testing { $0.options.silenceTimeout = .seconds(2) }
        #expect(try await client.send(server.request(method: .post, body: .bytes(noise(1 << 20)))).text == "ok")
    }

    @Test func aPingBehindAnUploadDoesNotEndTheConnection() async throws {
        let frames = Watched(0)
        let server = try TestServer(.http2, tls: nil) { peer in
            peer.socket.set(SO_RCVBUF, Int32(16 << 10))
            peer.http2.creditsData = false
            let upload = try peer.readHead()
            try peer.send(
                Frame(kind: .settings, payload: [0, 4] + Frame.word(16 << 20)),
                Frame(kind: .windowUpdate, payload: Frame.word(16 << 20)))
            while true {
                let frame = try peer.readFrame()
                if frame.kind == .headers { try peer.send(Answer(body: "get"), to: peer.readHead()) }
                guard frame.kind == .data else { continue }
                frames.update { $0 += 1 }
                if frame.flags & 1 == 0 { usleep(70_000) } else { try peer.send(Answer(body: "put"), to: upload) }
            }
        }
        let client = DirectClient.testing {
            $0.connections.http2PingAfter = .milliseconds(100)
            $0.connections.http2PingTimeout = .seconds(2)
            $0.options.silenceTimeout = .seconds(2)
        }
        async let upload = client.send(server.request(method: .post, body: .bytes(noise(1 << 20))))
        try await frames.wait { $0 > 8 }
        #expect(try await client.send(server.request()).text == "get")
        #expect(try await upload.text == "put")
        #expect(server.connectionCount == 1)
    }

    @Test(arguments: [true, false]) func aQuietRequestStreamIsPinged(isFrozen: Bool) async throws {
        let (chunks, feed) = AsyncStream<[UInt8]>.makeStream()
        let server = try TestServer(.http2) { peer in
            peer.http2.answersPings = !isFrozen
            let request = try peer.readHead()
            guard !isFrozen else { return peer.waitForClose() }
            while peer.http2.frames.count(where: { $0.kind == .ping }) < 2 { try peer.readFrame() }
            feed.finish()
            try peer.send(Answer(body: peer.readWholeBody(of: request)), to: request)
            peer.waitForClose()
        }
        let client = DirectClient.testing {
            $0.connections.http2PingAfter = .milliseconds(50)
            $0.connections.http2PingTimeout = isFrozen ? .milliseconds(50) : .seconds(testTimeout)
            $0.options.silenceTimeout = .seconds(3600)
        }
        feed.yield("open".bytes)
        let request = try server.request(method: .post, body: .stream(chunks))
        if isFrozen {
            #expect(try await client.failure(of: request).reason.contains("PING"))
        } else {
            #expect(try await client.send(request).text == "open")
        }
    }

    @Test func aStalledStreamHoldsOnlyItsFirstWindow() async throws {
        let sent = Watched<Int?>(nil)
        let server = try TestServer(.http2) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            var count = 0
            while try peer.hasWindow(1, on: request.stream) {
                let size = peer.window(of: request.stream)
                try peer.sendData(noise(size), on: request.stream)
                count += size
            }
            sent.update { $0 = count }
            peer.waitForClose()
        }
        try await DirectClient.testing().stream(server.request()) { _, _ in try await sent.wait { $0 != nil } }
        #expect(sent.value == 256 << 10)
    }

    /// The client takes the round trip from the acknowledgement of its settings, which is half a second late here.
    @Test func theWindowOfAFastReaderGrowsOverALongRoundTrip() async throws {
        let server = try TestServer(.http2) { peer in
            usleep(500_000)
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            let piece = noise(256 << 10)
            for _ in 0..<200 where peer.window(of: request.stream) < 2 << 20 {
                try peer.sendData(piece, on: request.stream)
            }
            try peer.finish(request, trailers: ["window": "\(peer.window(of: request.stream))"])
            peer.waitForClose()
        }
        let window = try await DirectClient.testing().stream(server.request()) { _, body in
            for try await _ in body {}
            return body.trailers["window"].flatMap { Int($0) }
        }
        #expect(window ?? 0 >= 2 << 20)
    }

    @Test func aResponseWithAnUrgentMarkInsideArrives() async throws {
        let (isHeld, isSent) = (Latch(), Latch())
        let server = try TestServer(tls: nil) { peer in
            try peer.readRequest()
            try isHeld.block()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbo")
            _ = sendto(peer.socket.descriptor, "!", 1, Int32(MSG_OOB), nil, 0)
            try peer.write("dy")
            isSent.open()
            peer.waitForClose()
        }
        let client = DirectClient.testing()
        async let response = client.send(server.request())
        try await server.waitForRequests(1)
        // With the loop held, all three pieces come as one event.
        try await Task(executorPreference: client.taskExecutors[0]) {
            isHeld.open()
            try isSent.block { $0 }
        }.value
        #expect(try await response.text == "body")
    }
}

import DirectHTTP
import Foundation
import Testing

/// What happens while a request is still being sent.
@Suite(.takesTurns) struct DuplexTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases) func anEarlySuccessLetsTheUploadFinish(wire: Wire) async throws {
        let size = 25 << 20
        let received = Watched<Int?>(nil)
        let server = try TestServer(wire) { peer in
            let request = try peer.readHead()
            try peer.send(Answer(body: "early"), to: request)
            var count = 0
            defer { received.update { $0 = count } }
            while let piece = try peer.readBody(of: request) { count += piece.count }
            received.update { $0 = count }
            try peer.serve { _ in Answer() }
        }
        let body = DirectRequest.Body.bytes([UInt8](repeating: 7, count: size))
        let response = try await client.send(server.request(method: .put, body: body))
        await client.shutdown()
        #expect(response.text == "early")
        #expect(response.metrics.bodyBytesSent == size)
        try await received.wait { $0 != nil }
        #expect(received.value == size)
    }

    @Test(arguments: Wire.allCases) func anEarlySuccessStandsIfTheServerStopsTheUpload(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readHead()
            try peer.send(Answer(body: "early"), to: request)
            if wire == .http2 { try peer.send(.reset(request.stream, code: 0)) } else { peer.socket.shutDown(SHUT_WR) }
            peer.waitForClose()
        }
        let endless = DirectRequest.Body.stream(AsyncStream { [UInt8](repeating: 7, count: 1024) })
        #expect(try await client.send(server.request(method: .put, body: endless)).text == "early")
    }

    @Test func aTicketThatSpansRecordsHoldsAnUploadOnlyUntilItIsWhole() async throws {
        let (chunks, writer) = AsyncStream<[UInt8]>.makeStream()
        let wasWritten = Latch()
        let server = try TestServer { peer in
            let request = try peer.readHead()
            // One segment, so that the client has read part of the ticket once it has the head.
            peer.socket.cork(true)
            try peer.sendHead(to: request)
            let records = peer.makeSplitTicket()
            try peer.socket.send(records[0])
            peer.socket.cork(false)
            try wasWritten.block()
            try peer.socket.send(Array(records.dropFirst().joined()))
            while let piece = try peer.readBody(of: request) { try peer.sendPiece(piece, to: request) }
            try peer.finish(request)
        }
        var request = try server.request(method: .put, body: .stream(chunks))
        request.options.observer = { [loop = try client.taskExecutors[0]] event in
            if event.kind == .uploadProgressed { Task(executorPreference: loop) { wasWritten.open() } }
        }
        let echo = try await client.stream(request) { _, body in
            writer.yield("data".bytes)
            writer.finish()
            return try await body.collect(upTo: 100)
        }
        #expect(echo.text == "data")
    }

    @Test(arguments: Wire.allCases) func aRequestFromAnObserverMixesWithNoOther(wire: Wire) async throws {
        let upload = try TestServer.answering(wire)
        let other = try TestServer.answering()
        _ = try await client.send(other.request())
        let nested = Watched<Task<DirectResponse, any Error>?>(nil)
        var request = try upload.request("/private", method: .post, body: .text("data"))
        request.options.observer = { [client] event in
            guard event.kind == .uploadProgressed, nested.value == nil else { return }
            let task = Task.immediate { try await client.send(other.request("/nested")) }
            nested.update { $0 = task }
        }
        request.options.totalTimeout = .seconds(10)
        #expect(try await client.send(request).text == "ok")
        #expect(try await nested.value?.value.text == "ok")
        #expect(other.requests.map(\.target) == ["/", "/nested"])
    }

    /// A malformed header ends its stream, and a block that cannot be decoded ends the connection.
    @Test(arguments: [true, false]) func aBrokenResponseFailsOnlyItsOwnRequest(breaksCompression: Bool) async throws {
        let server = try TestServer(.http2) { peer in
            // The first connection has every request in hand before it answers any.
            var requests = peer.number == 0 ? try (0..<20).map { _ in try peer.readRequest() } : []
            requests.sort { $0.target < $1.target }
            while true {
                let request = requests.isEmpty ? try peer.readRequest() : requests.removeFirst()
                if request.target != "/bad" {
                    try peer.send(Answer(body: "ok"), to: request)
                } else if breaksCompression {
                    try peer.send(Frame(kind: .headers, flags: 5, stream: request.stream, payload: [0xFF, 0x7F]))
                } else {
                    try peer.sendHeaders([(":status".bytes, "200".bytes), ("a".bytes, [0])], on: request.stream)
                }
            }
        }
        let failed = try await withThrowingTaskGroup(of: String?.self) { group in
            for index in 0..<20 {
                let request = try server.request(index % 10 == 5 ? "/bad" : "/good")
                group.addTask { (try? await client.send(request)) == nil ? request.url.path : nil }
            }
            return try await group.reduce(into: [String]()) { if let path = $1 { $0.append(path) } }
        }
        #expect(failed == ["/bad", "/bad"])
    }
}

import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

/// Timeouts, cancellation, shutting down, and peers that hang up.
@Suite(.takesTurns) struct EndingTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases, [true, false]) func silenceTimesOut(wire: Wire, inBody: Bool) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            if inBody { try peer.sendHead(to: request) }
            peer.waitForClose()
        }
        let error = try await client.failure(
            of: server.request().with { $0.options.silenceTimeout = .milliseconds(300) })
        #expect(error.code == .timedOut)
        #expect(error.description.contains("silenceTimeout"))
        #expect(error.serverMayHaveSeenRequest)
        #expect(error.metrics?.connection != nil)
        #expect(inBody || error.phase == .request)
    }

    @Test(arguments: Wire.allCases) func theTotalTimeoutEndsAnEndlessBody(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            while true { try peer.sendPiece([0], to: request) }
        }
        let error = try await client.failure(of: server.request().with { $0.options.totalTimeout = .milliseconds(200) })
        #expect(error.code == .timedOut)
        #expect(error.description.contains("totalTimeout"))
    }

    enum Stage: CaseIterable { case resolving, connecting, handshaking, queued, awaitingTheHead, streaming }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases, Stage.allCases) func cancellingFreesTheSlotInEveryState(
        wire: Wire, stage: Stage
    )
        async throws
    {
        struct Stuck: AddressResolver {
            let name = "stuck"
            let asked: Latch
            func resolve(_ host: String) async throws -> ResolverAnswer {
                asked.open()
                return try await Promise<ResolverAnswer>().value
            }
        }
        let (port, reached, mayAnswer) = (freePort(), Latch(), Latch())
        let hole = try BlackHole(address: .loopback(2), port: port)
        let mute = try TestServer(tls: nil, address: .loopback(3), port: port) { peer in
            _ = try peer.read(1)
            reached.open()
            peer.waitForClose()
        }
        let server = try TestServer(wire, port: port) { peer in
            while true {
                let request = try peer.readRequest()
                if request.target == "/busy" { try mayAnswer.block() }
                guard request.target == "/stall" else {
                    try peer.send(Answer(), to: request)
                    continue
                }
                if stage == .streaming { try peer.sendHead(to: request) } else { reached.open() }
            }
        }
        let client = DirectClient.testing {
            ($0.connections.maxPerOrigin, $0.connections.maxHTTP2Streams) = (1, 1)
            $0.resolving.add(Stuck(asked: reached))
        }
        let busy = Task { stage == .queued ? try await client.send(server.request("/busy")) : nil }
        if stage == .queued { try await server.waitForRequests(1) }

        var request = try server.request("/stall")
        request.options.addresses =
            [.resolving: nil, .connecting: [hole.endpoint.address], .handshaking: [.loopback(3)]][stage] ?? [.loopback]
        // On the loop, the request reaches the pool before the task first suspends.
        let loop = try client.taskExecutors[0]
        let task = Task(executorPreference: loop) { [request] in
            if stage == .connecting || stage == .queued { Task(executorPreference: loop) { reached.open() } }
            try await client.stream(request) { _, body in
                reached.open()
                for try await _ in body {}
            }
        }
        try await reached.wait()
        task.cancel()
        #expect(await #expect(throws: DirectError.self) { try await task.value }?.code == .cancelled)
        mayAnswer.open()
        _ = try await busy.value
        #expect(try await client.send(server.request()).status == 200)
        try await mute.waitUntilDisconnected()
    }

    @Test(arguments: Wire.allCases) func randomCancellationLeaksNothing(wire: Wire) async throws {
        let body = noise(20_000)
        let server = try TestServer(wire) { peer in
            while true {
                do { try peer.serve { _ in Answer(body: body) } } catch is Peer.StreamWasReset {}
            }
        }
        let client = DirectClient.testing { ($0.connections.maxPerOrigin, $0.connections.maxHTTP2Streams) = (2, 2) }
        await withTaskGroup { group in
            for seed in 0..<8 {
                group.addTask {
                    var random = SeededGenerator(seed: seed)
                    for _ in 0..<30 {
                        let task = Task { try await client.send(server.request()) }
                        for _ in 0..<Int.random(in: 0..<300, using: &random) { await Task.yield() }
                        task.cancel()
                        do { #expect(try await task.value.body.isSame(as: body)) } catch {
                            #expect((error as? DirectError)?.code == .cancelled)
                        }
                    }
                }
            }
        }
        for _ in 0..<4 { #expect(try await client.send(server.request()).body.isSame(as: body)) }
        await client.shutdown()
        try await server.waitUntilDisconnected()
    }

    @Test(arguments: Wire.allCases) func shuttingDownWaitsForRequestsAndRefusesNewOnes(wire: Wire) async throws {
        let mayAnswer = Latch()
        let server = try TestServer.answering(wire) { _ in
            try mayAnswer.block()
            return Answer(body: "late")
        }
        async let response = client.send(server.request())
        try await server.waitForRequests(1)
        let shutdown = Task.immediate { await client.shutdown() }
        #expect(try await client.failure(of: server.request()).code == .clientShutDown)
        mayAnswer.open()
        #expect(try await response.text == "late")
        await shutdown.value
        try await server.waitUntilDisconnected()
    }

    @Test(arguments: Wire.allCases) func aCancelledShutdownFailsWhatIsUnderWay(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            try peer.readRequest()
            peer.waitForClose()
        }
        async let error = client.failure(of: server.request())
        try await server.waitForRequests(1)
        Task { await client.shutdown() }.cancel()
        #expect(try await error.code == .clientShutDown)
    }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases) func clientsCanBeDroppedAmidstHangUps(wire: Wire)
        async throws
    {
        let upload = noise(200_000)
        let server = try TestServer(wire) { peer in
            let request = try peer.readHead()
            guard request.method == "GET" else { return peer.socket.reset() }
            try peer.send(Answer(), to: request)
            peer.waitForClose()
        }
        let refused = try server.request().with { $0.options.addresses = [.loopback(2)] }
        let outcomes = try await withThrowingTaskGroup(of: Bool.self) { group in
            for index in 0..<60 {
                let request = [try server.request(), try server.request(method: .post, body: .bytes(upload)), refused][
                    index % 3]
                group.addTask { (try? await DirectClient.testing().send(request)) != nil }
            }
            return try await group.reduce(into: []) { $0.append($1) }
        }
        #expect(outcomes.count { $0 } == 20)
        try await server.waitUntilDisconnected()
    }

    /// A handler that is registered first runs last, when OpenSSL would have cleaned up.
    @Test(arguments: [true, false]) func opensslStaysUsableWhileTheProcessExits(startsWithAnchors: Bool) async {
        await #expect(processExitsWith: .success) { [startsWithAnchors = startsWithAnchors as Bool] in
            atexit {
                guard let context = SSL_CTX_new(TLS_client_method()) else { _exit(1) }
                SSL_CTX_free(context)
            }
            if startsWithAnchors { _ = try? TrustAnchors(bytes: [1]) } else { _ = try DirectClient().taskExecutors }
            SSL_CTX_free(SSL_CTX_new(TLS_client_method()))
        }
    }

    /// In a process of its own, where nothing else opens descriptors or has touched SIGPIPE.
    @Test(.needsLinux) func writingToADeadPeerRaisesNoSignalAndLeaksNoDescriptor() async {
        await #expect(processExitsWith: .success) {
            signal(SIGPIPE, SIG_DFL)
            let server = try TestServer { peer in
                _ = try peer.readHead()
                peer.socket.reset()
            }
            func descriptorCount() throws -> Int {
                try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").count
            }
            func churn() async throws {
                let client = DirectClient.testing()
                for _ in 0..<10 {
                    _ = try await client.failure(of: server.request(method: .post, body: .bytes(noise(1 << 20))))
                }
                await client.shutdown()
                try await server.waitUntilDisconnected()
            }
            try await churn()
            let baseline = try descriptorCount()
            for _ in 0..<5 { try await churn() }
            // A loop's descriptors close when Dispatch has let go of them, which nothing announces.
            let deadline = Date() + testTimeout
            while try descriptorCount() > baseline, Date() < deadline { await Task.yield() }
            #expect(try descriptorCount() <= baseline)
            #expect(signal(SIGPIPE, SIG_DFL) == nil)
        }
    }

    @Test(
        arguments: [
            ("Content-Length: 4\r\n\r\nabcd", true), ("Content-Length: 5\r\n\r\nabcd", false),
            ("Transfer-Encoding: chunked\r\n\r\n4\r\nabcd\r\n0\r\n\r\n", true),
            ("Transfer-Encoding: chunked\r\n\r\n4\r\nabcd\r\n", false),
        ], [true, false])
    func framingDecidesWhetherABodyIsWhole(response: (rest: String, isWhole: Bool), sendsCloseNotify: Bool) async throws
    {
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\n" + response.rest)
            if sendsCloseNotify { peer.sendCloseNotify() }
        }
        let request = try server.request()
        guard response.isWhole else { return #expect(try await client.failure(of: request).code == .truncatedResponse) }
        #expect(try await client.send(request).text == "abcd")
    }

    @Test func aBodyEndedByAnUnconfirmedCloseIsFlaggedOrRefused() async throws {
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\n\r\nabcd")
            if request.target == "/notify" { peer.sendCloseNotify() }
            if request.target == "/reset" { peer.socket.reset() }
            if request.target == "/half-a-record" { try peer.socket.send([23, 3, 3, 0, 99, 1, 2]) }
        }
        let lenient = try server.request().with { $0.options.requiresCloseNotify = false }
        #expect(try await client.send(lenient).metrics.endedWithoutCloseNotify)
        #expect(
            try await !client.send(server.request("/notify")).metrics
                .endedWithoutCloseNotify)
        #expect(
            try await client.failure(of: server.request()).code
                == .truncatedResponse)
        #expect(try await client.failure(of: server.request("/reset")).code == .receiveFailed)
        #expect(try await client.failure(of: server.request("/half-a-record")).code == .truncatedResponse)
    }
}

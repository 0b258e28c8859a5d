import DirectHTTP
import Foundation
import Testing

/// A call ends once, and every limit and event covers all of it.
@Suite(.timeLimited) struct CallEndTests {
    enum Place: CaseIterable { case caller, interceptor, attemptInterceptor }
    enum Ending: CaseIterable { case read, failed, closed, cancelled, dropped }
    struct Refusal: Error {}

    static let interceptors = [Place.interceptor, .attemptInterceptor]

    let log = EventLog()
    /// What `onEnd` was told each time.
    let ends = Watched<[String]>([])
    let mayGoOn = Latch()

    @Sendable func noteEnd(_: RequestMetrics, _ error: (any Error)?) {
        let name = error.map { ($0 as? DirectError).map { Self.name(of: $0.code) } ?? "\($0)" }
        ends.update { $0.append(name ?? "no error") }
    }

    static func name(of code: DirectError.Code) -> String { "\(code)" }

    var tracing: Intercepting {
        Intercepting { request, next in
            let response = try await next(request)
            response.onEnd(noteEnd)
            return response
        }
    }

    func makeClient(_ interceptor: Intercepting, at place: Place) -> DirectClient {
        DirectClient.onManualClock {
            $0.options.observer = log.add
            if place == .interceptor { $0.interceptors = [interceptor] }
            if place == .attemptInterceptor { $0.attemptInterceptors = [interceptor] }
        }
    }

    /// Sends a head and a piece. On `mayGoOn` it ends the body at `/read`, cuts it at `/failed`, and else holds it.
    func start(_ wire: Wire) throws -> TestServer {
        try TestServer(wire) { [mayGoOn] peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("piece".bytes, to: request)
            try mayGoOn.block()
            if request.target == "/read" { try peer.finish(request) }
            if request.target == "/failed" { peer.socket.shutDown(SHUT_WR) }
            peer.waitForClose()
        }
    }

    func expectOneEnd(of client: DirectClient, with error: String?, sourceLocation: SourceLocation = #_sourceLocation)
        async
    {
        #expect(ends.value == [error ?? "no error"], sourceLocation: sourceLocation)
        await client.shutdown()
        #expect(ends.value.count == 1, sourceLocation: sourceLocation)
        #expect(log[.callFinished].count == (error == nil ? 1 : 0), sourceLocation: sourceLocation)
        #expect(log[.callFailed].count == (error == nil ? 0 : 1), sourceLocation: sourceLocation)
    }

    @Test(arguments: Place.allCases, Ending.allCases) func anOpenResponseEndsOnce(place: Place, ending: Ending)
        async throws
    {
        for wire in Wire.allCases { try await Self().open(over: wire, tracedAt: place, until: ending) }
    }

    private func open(over wire: Wire, tracedAt place: Place, until ending: Ending) async throws {
        let (server, client) = (try start(wire), makeClient(tracing, at: place))
        var response = Optional(try await client.open(server.request("/\(ending)")))
        if place == .caller { response?.onEnd(noteEnd) }
        #expect(try await response?.body.first { _ in true } == "piece".bytes)
        #expect(ends.value.isEmpty)
        mayGoOn.open()
        var expected: DirectError.Code?
        switch ending {
        case .read:
            #expect(try await response?.body.collect(upTo: 99) == [])
        case .failed:
            expected = .truncatedResponse
            #expect(try await failure { try await response?.body.collect(upTo: 99) }.code == expected)
        case .closed:
            response?.close()
        case .cancelled:
            expected = .cancelled
            let reader = Task { [response] in
                withUnsafeCurrentTask { $0?.cancel() }
                return try await response?.body.collect(upTo: 99)
            }
            #expect(try await failure { try await reader.value }.code == expected)
        case .dropped:
            response = nil
        }
        #expect(ends.value.count == 1)
        response?.close()
        response = nil
        await expectOneEnd(of: client, with: expected.map(Self.name))
        try await server.waitUntilDisconnected()
    }

    @Test(arguments: interceptors, Ending.allCases) func aLentResponseEndsOnce(place: Place, ending: Ending)
        async throws
    {
        for wire in Wire.allCases { try await Self().stream(over: wire, tracedAt: place, until: ending) }
    }

    private func stream(over wire: Wire, tracedAt place: Place, until ending: Ending) async throws {
        let (server, client) = (try start(wire), makeClient(tracing, at: place))
        let call = Task {
            try await client.stream(server.request("/\(ending)")) { _, body -> StreamedBody? in
                #expect(ends.value.isEmpty)
                mayGoOn.open()
                if ending == .cancelled { withUnsafeCurrentTask { $0?.cancel() } }
                if ending != .closed, ending != .dropped { _ = try await body.collect(upTo: 99) }
                return ending == .dropped ? nil : body
            }
        }
        let expected: DirectError.Code? = [.failed: .truncatedResponse, .cancelled: .cancelled][ending]
        if expected == nil { _ = try await call.value } else { _ = try await failure { try await call.value } }
        await expectOneEnd(of: client, with: expected.map(Self.name))
        withExtendedLifetime(call) {}
    }

    @Test(arguments: interceptors) func whatAReaderThrowsEndsTheResponse(place: Place) async throws {
        let (server, client) = (try start(.http1), makeClient(tracing, at: place))
        defer { mayGoOn.open() }
        await #expect(throws: Refusal.self) { try await client.stream(server.request()) { _, _ in throw Refusal() } }
        await expectOneEnd(of: client, with: "\(Refusal())")
    }

    @Test(arguments: interceptors) func whatAnInterceptorThrowsEndsTheResponseThatItKeeps(place: Place) async throws {
        let kept = Watched<InterceptedResponse?>(nil)
        let refusing = Intercepting { request, next in
            let response = try await tracing.intercept(request, next: next)
            kept.update { $0 = response }
            throw Refusal()
        }
        let (server, client) = (try start(.http1), makeClient(refusing, at: place))
        defer { mayGoOn.open() }
        await #expect(throws: Refusal.self) { try await client.open(server.request()) }
        await expectOneEnd(of: client, with: "\(Refusal())")
    }

    @Test func eachAttemptEndsBeforeTheNextBegins() async throws {
        let server = try TestServer.answering { [ends] _ in
            [Answer(503, body: "busy"), .redirect(to: "/next"), Answer(body: "ok")][ends.value.count]
        }
        let request = try server.request().with { $0.options.retries = RetryPolicy(firstDelay: .zero) }
        #expect(try await makeClient(tracing, at: .attemptInterceptor).send(request).text == "ok")
        #expect(ends.value == ["no error", "no error", "no error"])
    }

    @Test func aHandlerThatComesAfterTheEndRunsAtOnce() async throws {
        let server = try TestServer.answering()
        let response = try await DirectClient.onManualClock().open(server.request())
        _ = try await failure { try await response.body.collect(upTo: 1) }
        response.onEnd(noteEnd)
        #expect(ends.value == [Self.name(of: .bodyTooLarge)])
    }

    @Test func theWaitForAHedgeEndsWithItsCall() async throws {
        let servers = try (0..<2).map { _ in
            try TestServer.answering { [mayGoOn] _ in
                try mayGoOn.block()
                return Answer()
            }
        }
        let isWaiting = Latch()
        let client = DirectClient.testing {
            $0.clock = .manual { _, _ in isWaiting.open() }
            $0.options.endpoints = servers.map(\.listener.endpoint)
            $0.options.retries = RetryPolicy(hedgeDelay: .seconds(3600))
        }
        let call = Task { try await client.send(servers[0].byName()) }
        try await isWaiting.wait()
        #expect(client.clock.alarmCount == 1)
        mayGoOn.open()
        #expect(try await call.value.metrics.hedgeCount == 0)
        #expect(client.clock.alarmCount == 0)
    }

    @Test func aBackoffEndsWithItsCall() async throws {
        let (isWaiting, server) = (Latch(), try TestServer.answering { _ in Answer(503) })
        let client = DirectClient.testing {
            $0.clock = .manual { _, _ in isWaiting.open() }
            $0.options.retries = RetryPolicy()
        }
        let call = Task { try await client.failure(of: server.request()) }
        try await isWaiting.wait()
        #expect(client.clock.alarmCount == 1)
        call.cancel()
        #expect(try await call.value.code == .cancelled)
        #expect(client.clock.alarmCount == 0)
    }

    @Test(arguments: ["/read", "/failed"], [true, false])
    func anObserverThatAnInterceptorSetsSeesTheEnd(path: String, hasOthers: Bool) async throws {
        let (server, own, callers) = (try start(.http1), EventLog(), EventLog())
        let observing = Intercepting { request, next in
            try await next(request.with { ($0.options.observer, $0.options.label) = (own.add, "route") })
        }
        let client = DirectClient.onManualClock {
            $0.interceptors = [observing]
            if hasOthers { $0.options.observer = log.add }
        }
        mayGoOn.open()
        _ = try? await client.send(server.request(path).with { if hasOthers { $0.options.observer = callers.add } })
        for observer in hasOthers ? [own, callers, log] : [own] {
            let ends = observer[.callFinished] + observer[.callFailed]
            #expect(ends.map(\.kind) == [path == "/read" ? .callFinished : .callFailed])
            #expect(ends.map(\.label) == ["route"])
        }
    }

    /// Its body gives a chunk whenever it is asked, or else waits and ignores being cancelled.
    func endless(isSilent: Bool, asked: Latch) -> Intercepting {
        Intercepting { request, _ in
            let chunks = AsyncStream<[UInt8]> {
                asked.open()
                if isSilent { try? await mayGoOn.wait() }
                return [1]
            }
            return InterceptedResponse(head: ResponseHead(status: .ok, url: request.url), body: chunks)
        }
    }

    @Test(arguments: interceptors, [true, false])
    func theDeadlineEndsAnInterceptorsOwnBody(place: Place, isSilent: Bool) async throws {
        let asked = Latch()
        defer { mayGoOn.open() }
        let client = makeClient(endless(isSilent: isSilent, asked: asked), at: place)
        let request = try DirectRequest(url: "https://a.test/").with { $0.options.totalTimeout = .milliseconds(300) }
        async let error = client.failure(of: request)
        try await asked.wait()
        await client.advance(by: .milliseconds(300))
        #expect(try await error.code == .timedOut)
        #expect(log[.callFailed].count == 1)
        #expect(client.clock.alarmCount == 0)
    }

    @Test(arguments: interceptors, [true, false])
    func closingEndsAnInterceptorsOwnBody(place: Place, isSilent: Bool) async throws {
        let asked = Latch()
        defer { mayGoOn.open() }
        let client = makeClient(endless(isSilent: isSilent, asked: asked), at: place)
        let response = try await client.open(DirectRequest(url: "https://a.test/"))
        response.onEnd(noteEnd)
        let reader = Task {
            for try await _ in response.body where isSilent { Issue.record("The reader was not woken by the close.") }
        }
        try await asked.wait()
        response.close()
        #expect(try await failure { try await reader.value }.code == .bodyUnavailable)
        await expectOneEnd(of: client, with: nil)
    }

    @Test(arguments: Wire.allCases, [true, false])
    func aBodyThatHasComeWholeCanBeReadAfterTheAttemptsTime(wire: Wire, isCoded: Bool) async throws {
        let text = sampleJSON(records: 3000)
        let answer = Answer(headers: isCoded ? ["Content-Encoding": "gzip"] : [:], body: isCoded ? text.gzipped : text)
        let server = try TestServer.answering(wire) { _ in answer }
        let client = DirectClient.onManualClock { $0.options.attemptTimeout = .seconds(1) }
        let (collected, iterated) = (try await client.open(server.request()), try await client.open(server.request()))
        try await poll { await client.snapshot().pools.flatMap(\.connections).allSatisfy { $0.activeRequests == 0 } }
        await client.advance(by: .seconds(2))
        #expect(try await collected.body.collect(upTo: .max).isSame(as: text))
        #expect(try await iterated.body.reduce([], +).isSame(as: text))
    }

    @Test(arguments: [true, false]) func cancellingStopsWhatIsBufferedToo(readsEvents: Bool) async throws {
        let server = try TestServer.answering { _ in Answer(body: String(repeating: "data: a\n\n", count: 1000)) }
        let (response, count) = (try await DirectClient.onManualClock().open(server.request()), Watched(0))
        let reader = Task {
            func cancel() {
                count.update { $0 += 1 }
                withUnsafeCurrentTask { $0?.cancel() }
            }
            if readsEvents {
                for try await _ in response.body.serverSentEvents { cancel() }
            } else {
                for try await _ in response.body.lines { cancel() }
            }
        }
        #expect(try await failure { try await reader.value }.code == .cancelled)
        #expect(count.value == 1)
    }
}

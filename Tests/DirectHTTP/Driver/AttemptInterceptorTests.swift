import DirectHTTP
import Testing

@Suite(.timeLimited) struct AttemptInterceptorTests {
    let seen = Watched<[DirectRequest]>([])

    func makeClient(_ interceptor: Intercepting, _ change: (inout RequestOptions) -> Void = { _ in }) -> DirectClient {
        DirectClient.onManualClock {
            $0.attemptInterceptors = [interceptor]
            $0.options.cookieJar = CookieJar()
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            change(&$0.options)
        }
    }

    var signer: Intercepting {
        Intercepting { request, next in
            var request = request
            request.headerFields["X-Signature"] = "\(seen.value.count)"
            seen.update { [request] in $0.append(request) }
            return try await next(request)
        }
    }

    @Test(arguments: Wire.allCases) func aSignerSeesExactlyWhatEachAttemptSends(wire: Wire) async throws {
        let server = try TestServer.answering(wire) { request in
            [Answer(503, ["Set-Cookie": "a=1"]), .redirect(307, to: "/next"), Answer()][
                Int(request.headers["x-signature"]!)!]
        }
        let request = try server.request(method: .put, body: .json([1])).with { $0.options.credentials = .bearer("t") }
        #expect(try await makeClient(signer).send(request).status == .ok)
        func lines(_ headers: HeaderFields) -> [String] {
            headers.map { "\($0.name.lowercased()): \($0.value)" }.sorted()
        }
        #expect(seen.value.map { lines($0.headerFields) } == server.requests.map { lines($0.headers) })
        #expect(seen.value.map { $0.headerFields["cookie"] } == [nil, "a=1", "a=1"])
    }

    @Test(arguments: [false, true]) func aSignerSeesAnotherOriginOnlyIfItAsks(asks: Bool) async throws {
        let other = try TestServer.answering()
        let server = try TestServer.answering { _ in .redirect(to: other.url(host: "b.example.test")) }
        let client = try DirectClient.onManualClock {
            $0.attemptInterceptors = [Intercepting(seesEveryOrigin: asks, body: signer.body)]
            try $0.routes.add(host: nil, addresses: [.loopback])
        }
        _ = try await client.send(server.request())
        #expect(other.requests.map { $0.headers["x-signature"] } == [asks ? "1" : nil])
    }

    @Test func retriesRedirectsCookiesAndDecodingActOnAFake() async throws {
        let fake = Intercepting { request, _ in
            seen.update { $0.append(request) }
            var head = ResponseHead(status: .ok, url: request.url)
            switch seen.value.count {
            case 1: throw DirectError(.connectFailed, "refused", phase: .connect)
            case 2: head.status = .serviceUnavailable
            case 3:
                return InterceptedResponse(head: head, body: chunks("ha", then: DirectError(.receiveFailed, "reset")))
            case 4: (head.status, head.headerFields) = (.found, ["Location": "/next", "Set-Cookie": "a=1"])
            default: head.headerFields = ["Content-Encoding": "deflate"]
            }
            // "ok" as one stored block.
            return InterceptedResponse(head: head, body: [1, 2, 0, 253, 255, 111, 107], trailers: ["X-End": "yes"])
        }
        let response = try await makeClient(fake).send(DirectRequest(url: "https://nowhere.test/"))
        #expect(response.text == "ok")
        #expect(response.url.path == "/next")
        #expect(response.trailers["x-end"] == "yes")
        #expect(response.metrics.retryCount == 3)
        #expect(seen.value.last?.headerFields["cookie"] == "a=1")
    }

    @Test func aFakeBodyThatFailsMidwayNeverLooksWhole() async throws {
        struct Broke: Error {}
        let fake = Intercepting { request, _ in
            InterceptedResponse(head: ResponseHead(status: .ok, url: request.url), body: chunks("a", "", then: Broke()))
        }
        var body = try await makeClient(fake).open(DirectRequest(url: "https://nowhere.test/")).body.makeAsyncIterator()
        #expect(try await body.next() == "a".bytes)
        for _ in 0..<2 { await #expect(throws: Broke.self) { try await body.next() } }
    }

    @Test(arguments: [true, false]) func aWrappedBodyKeepsMetricsAndTrailers(perAttempt: Bool) async throws {
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("abc".bytes, to: request)
            try peer.finish(request, trailers: ["X-End": "yes"])
        }
        let shout = Intercepting { request, next in
            let response = try await next(request)
            return InterceptedResponse(head: response.head, body: response.body.map { $0.text.uppercased().bytes })
        }
        let client = DirectClient.onManualClock {
            if perAttempt { $0.attemptInterceptors = [shout] } else { $0.interceptors = [shout] }
        }
        let response = try await client.send(server.request())
        #expect(response.text == "ABC")
        #expect(response.trailers["x-end"] == "yes")
        #expect(response.metrics.connection?.remote == server.listener.endpoint)
    }

    @Test func theBodyAndTheQueryCanBeChangedButNotTheOrigin() async throws {
        let server = try TestServer.answering()
        let change = Intercepting { request, next in
            var request = request
            request.url = try DirectURL(request.headerFields["x-to"] ?? "?sig=1", relativeTo: request.url)
            request.body = .text("longer")
            return try await next(request)
        }
        var request = try server.request(method: .post, body: .text("a"))
        _ = try await makeClient(change).send(request)
        request.headerFields["x-to"] = server.url(host: "b.example.test")
        #expect(try await makeClient(change).failure(of: request).code == .invalidRequest)
        #expect(server.requests.map { $0.target + $0.body.text } == ["/?sig=1longer"])
    }

    static let optionsOfTheCall: [(name: String, set: @Sendable (inout RequestOptions) -> Void)] = [
        ("credentials", { $0.credentials = .bearer("t") }),
        ("challengeHandler", { $0.challengeHandler = { _ in nil } }),
        ("cookieJar", { $0.cookieJar = CookieJar() }), ("cache", { $0.cache = .memory() }),
        ("cacheMode", { $0.cacheMode = .bypass }), ("retries", { $0.retries = RetryPolicy() }),
        ("attemptTimeout", { $0.attemptTimeout = .seconds(1) }), ("totalTimeout", { $0.totalTimeout = .seconds(1) }),
        ("redirects", { $0.redirects = .never }), ("decodesContent", { $0.decodesContent = false }),
        ("observer", { $0.observer = { _ in } }), ("label", { $0.label = "other" }),
        ("maxBodyBytes", { $0.maxBodyBytes = 1 }), ("maxContentCodings", { $0.maxContentCodings = 1 }),
        ("maxZstdWindowBytes", { $0.maxZstdWindowBytes = 1 }),
    ]

    @Test(arguments: optionsOfTheCall.indices) func anOptionThatComesTooLateIsRefusedByName(index: Int) async throws {
        let (server, (name, set)) = (try TestServer.answering(), Self.optionsOfTheCall[index])
        let setting = Intercepting { request, next in try await next(request.with { set(&$0.options) }) }
        let error = try await makeClient(setting).failure(of: server.request())
        #expect(error.code == .invalidRequest)
        #expect(error.reason.contains("options.\(name)"))
        #expect(server.requests.isEmpty)
        // The caller may set it, and an interceptor may leave it alone.
        _ = try await makeClient(signer).send(server.request(method: .head).with { set(&$0.options) })
    }

    @Test(arguments: [nil, DirectRequest.Body.text("a")], [nil, "application/x-mine"])
    func aReplacedBodyBringsItsTypeUnlessTheCallerSetOne(old: DirectRequest.Body?, type: String?) async throws {
        let server = try TestServer.answering()
        let replacing = Intercepting { request, next in try await next(request.with { $0.body = try .json([1]) }) }
        _ = try await makeClient(replacing).send(
            server.request(method: .post, body: old).with { $0.headerFields["Content-Type"] = type })
        #expect(server.requests.map { $0.headers["content-type"] } == [type ?? "application/json"])
    }

    @Test func aFakeGetsTheHopsThatFollowFromItsAnswersAndASignerDoesNot() async throws {
        let real = try TestServer.answering()
        let fake = Intercepting { request, _ in
            let next = ["a.test": real.url(), "a.example.test": real.url(host: "b.example.test")][request.url.host]
            let headers: HeaderFields = ["Location": next ?? "/", "Cache-Control": "max-age=60"]
            return InterceptedResponse(
                head: ResponseHead(status: next == nil ? .ok : .found, headerFields: headers, url: request.url),
                body: "fake".bytes)
        }
        let client = try DirectClient.onManualClock {
            ($0.attemptInterceptors, $0.options.cache) = ([signer, fake], .memory())
            try $0.routes.add(host: nil, addresses: [.loopback])
        }
        for _ in 0..<2 { #expect(try await client.send(DirectRequest(url: "https://a.test/")).text == "fake") }
        #expect(real.connectionCount == 0)
        #expect(Set(seen.value.map(\.url.host)) == ["a.test"])
    }

    @Test func aPostThatWentOutIsNotRepeatedForWhatAnInterceptorThrows() async throws {
        let server = try TestServer.answering()
        let failing = Intercepting { request, next in
            _ = try await next(request)
            throw DirectError(.connectFailed, "the audit service is down")
        }
        #expect(try await makeClient(failing).failure(of: server.request(method: .post)).serverMayHaveSeenRequest)
        #expect(server.requests.count == 1)
    }

    @Test(arguments: [("X-User", 2), ("traceparent", 1)])
    func theCacheStoresNoAnswerToAUserThatItDidNotSee(header: String, fetches: Int) async throws {
        let server = try TestServer.answering { _ in Answer(200, ["Cache-Control": "max-age=60"], body: "mine") }
        let adding = Intercepting { request, next in try await next(request.with { $0.headerFields[header] = "a" }) }
        let client = makeClient(adding) { $0.cache = .memory() }
        for _ in 0..<2 { #expect(try await client.send(server.request()).text == "mine") }
        #expect(server.requests.count == fetches)
    }
}

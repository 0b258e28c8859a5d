import Testing

@testable import DirectHTTPURLSession

/// Stands in for Apple's Foundation: it starts a load on a thread with a run loop, and notes what it is told there.
///
/// Unchecked: `thread` is set before any callback, and `stop` is touched only on it.
private final class StandInClient: NSObject, URLProtocolClient, @unchecked Sendable {
    struct Log: Sendable {
        var calls: [String] = []
        var outcome = TaskOutcome()
        var redirect: URLRequest?
        var hasEnded = false
    }

    let log = Watched(Log())
    var password: String?
    var stopsAtResponse = false
    /// Weak, since a thread keeps its block, and so this object.
    private weak var thread: Thread?

    /// With `firstURL`, the request is one that a redirect has led to.
    func load(_ request: URLRequest, after firstURL: String? = nil, with client: DirectClient? = nil) async throws
        -> Log
    {
        try await onThread { [self] in
            thread = .current
            let owner = LoopbackProtocol(request: request, cachedResponse: nil, client: self)
            if let client {
                let thread = ClientThread(owner)
                thread.start(PublicLoad(request, firstURL: firstURL.flatMap(URL.init), client: client, thread: thread))
            } else {
                owner.startLoading()
            }
            // A run loop with nothing to wait for returns at once.
            let deadline = Date() + testTimeout
            RunLoop.current.add(Timer(fire: deadline, interval: 0, repeats: false) { _ in }, forMode: .default)
            while !log.value.hasEnded, Date() < deadline {
                _ = RunLoop.current.run(mode: .default, before: Date() + 0.01)
            }
            owner.stopLoading()
            return log.value
        }
    }

    private func note(_ call: String, _ change: (inout Log) -> Void = { _ in }) {
        #expect(Thread.current === thread)
        log.update {
            if $0.calls.last != call { $0.calls.append(call) }
            change(&$0)
        }
    }

    func urlProtocol(
        _ owner: URLProtocol, didReceive response: URLResponse, cacheStoragePolicy _: URLCache.StoragePolicy
    ) {
        note("response") { ($0.outcome.response, $0.hasEnded) = (response as? HTTPURLResponse, stopsAtResponse) }
        if stopsAtResponse { owner.stopLoading() }
    }

    func urlProtocol(_: URLProtocol, didReceive challenge: URLAuthenticationChallenge) {
        note("challenge \(challenge.protectionSpace.realm ?? "")")
        guard let password else { return challenge.sender!.cancel(challenge) }
        challenge.sender!.use(URLCredential(user: "u", password: password, persistence: .none), for: challenge)
    }

    func urlProtocol(_: URLProtocol, wasRedirectedTo request: URLRequest, redirectResponse _: URLResponse) {
        note("redirect") { $0.redirect = request }
    }

    func urlProtocol(_: URLProtocol, didFailWithError error: any Error) {
        note("failure") { ($0.outcome.error, $0.hasEnded) = (error, true) }
    }

    func urlProtocol(_: URLProtocol, didLoad data: Data) { note("data") { $0.outcome.body += data } }
    func urlProtocolDidFinishLoading(_: URLProtocol) { note("end") { $0.hasEnded = true } }
    func urlProtocol(_: URLProtocol, cachedResponseIsValid _: CachedURLResponse) { note("cached") }
    func urlProtocol(_: URLProtocol, didCancel _: URLAuthenticationChallenge) { note("challenge cancelled") }
}

@Suite(.takesTurns) struct PublicLoadTests {
    private let foundation = StandInClient()

    private func post(_ url: String, _ body: [UInt8], length: Int?) throws -> URLRequest {
        try URLRequest(url, method: "POST") {
            $0.httpBodyStream = InputStream(data: Data(body))
            $0.setValue(length.map(String.init), forHTTPHeaderField: "Content-Length")
            $0.setValue("secret", forHTTPHeaderField: "X-Key")
        }
    }

    @Test(arguments: [(1000, true), (1000, false), (2 << 20, true)])
    func aBodyGoesOutAndComesBackInOrder(size: Int, hasLength: Bool) async throws {
        let (server, body) = (try TestServer.answering { Answer(body: $0.body) }, noise(size))
        let log = try await foundation.load(post(server.url(), body, length: hasLength ? size : nil))
        #expect(log.calls == ["response", "data", "end"])
        #expect(log.outcome.body == body)
        #expect(server.requests.map(\.serverName) == ["a.example.test"])
    }

    @Test(arguments: [3, 5]) func aStreamOfAnotherLengthIsNeverSent(length: Int) async throws {
        let server = try TestServer.answering()
        let log = try await foundation.load(post(server.url(), "body".bytes, length: length))
        #expect(log.outcome.cause?.code == .requestBodyFailed)
        #expect(server.connectionCount == 0)
    }

    @Test(arguments: [(307, "a.example.test", "body", "secret"), (303, "b.example.test", nil, nil)])
    func aRedirectIsLeftToFoundation(status: Int, host: String, body: String?, key: String?) async throws {
        let server = try TestServer.answering { _ in
            .redirect(status, to: host == "a.example.test" ? "/next" : "https://\(host)/next")
        }
        let log = try await foundation.load(post(server.url(), "body".bytes, length: 4))
        #expect(log.calls == ["redirect", "failure"])
        #expect((log.outcome.error as? CocoaError)?.code == .userCancelled)
        #expect(log.redirect?.url?.host == host)
        #expect(log.redirect?.httpBody.map { Array($0).text } == body)
        #expect(log.redirect?.value(forHTTPHeaderField: "X-Key") == key)
        #expect(server.requests.count == 1)
    }

    @Test(arguments: [("http://a.example.test/", 4), ("/next", nil)])
    func aDowngradeOrASpentStreamFails(location: String, length: Int?) async throws {
        let server = try TestServer.answering { _ in .redirect(307, to: location) }
        let log = try await foundation.load(post(server.url(), "body".bytes, length: length))
        #expect(log.calls == ["failure"])
        #expect(log.outcome.cause?.code == .redirectRefused)
    }

    @Test(arguments: ["a.example.test", "b.example.test"], ["credentials", "addresses", "nothing"])
    func whatIsMeantForOneOriginFollowsNoRedirect(firstHost: String, option: String) async throws {
        let server = try TestServer.answering()
        let requests = firstHost == "a.example.test" || option == "nothing" ? 1 : 0
        let client = LoopbackProtocol.makeClient {
            if option == "credentials" { $0.options.credentials = .basic(user: "u", password: "p") }
            if option == "addresses" { $0.options.addresses = [.loopback] }
        }
        let log = try await foundation.load(URLRequest(server.url()), after: server.url(host: firstHost), with: client)
        #expect(log.outcome.cause?.code == (requests == 0 ? .redirectRefused : nil))
        #expect(server.requests.count == requests)
    }

    @Test(arguments: ["p", nil]) func aChallengeIsAnsweredThroughItsSender(password: String?) async throws {
        let server = try TestServer.answering { request in
            request.headers["authorization"] == "Basic dTpw"
                ? Answer(body: request.body) : Answer(401, ["WWW-Authenticate": #"Basic realm="r""#], body: "no")
        }
        foundation.password = password
        let log = try await foundation.load(post(server.url(), "body".bytes, length: 4))
        #expect(log.calls == ["challenge r"] + (password == nil ? ["failure"] : ["response", "data", "end"]))
        #expect(log.outcome.body.text == (password == nil ? "" : "body"))
        #expect(log.outcome.code == (password == nil ? .cancelled : nil))
    }

    @Test func aTruncatedBodyIsAFailure() async throws {
        let server = try TestServer(.http1) { peer in
            _ = try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
        }
        #expect(try await foundation.load(URLRequest(server.url())).calls.last == "failure")
    }

    @Test func stoppingClosesTheConnectionAndEndsTheCalls() async throws {
        let closed = Latch()
        let server = try TestServer(.http1) { peer in
            _ = try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
            if (try? peer.readRequest()) == nil { closed.open() }
        }
        foundation.stopsAtResponse = true
        #expect(try await foundation.load(URLRequest(server.url())).calls == ["response"])
        try await closed.wait()
    }
}

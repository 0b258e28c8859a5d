import DirectHTTP
import Foundation
import Testing

/// No way of connecting leaves a request worse off than TCP to the name's own address, and every failure is remembered.
@Suite(.timeLimited) struct FailingRouteTests {
    let clock = ClientClock.manual()
    let log = EventLog()

    @Test(.needsLoopbackAddresses) func onlyTheFirstCallWaitsForASilentAddressWhateverTheDeadlines() async throws {
        let server = try TestServer.answering(port: freePort())
        let hole = try BlackHole(address: .loopback(2), port: server.port)
        let first = ScriptedResolver("first", [hole.endpoint.address])
        let client = DirectClient.resolving(with: first, ScriptedResolver("second", [.loopback]), clock: clock) {
            $0.options.observer = log.add
        }
        for time in [4000, 3999, 3998, 4100] {
            async let response = client.send(server.byName().with { $0.options.totalTimeout = .milliseconds(time) })
            if time == 4000 {
                try await client.waitUntilConnecting()
                await client.advance(by: .seconds(2))
            }
            let metrics = try await response.metrics
            #expect(metrics.resolverFailures.map(\.resolver) == ["first"])
            #expect(metrics.skippedRoutes.map(\.endpoint) == (time == 4000 ? [] : [hole.endpoint]))
        }
        #expect(log[.attemptFailed].count == 1)
        #expect(first.count == 1)
    }

    @Test(.needsLoopbackAddresses) func aHurriedCallDoesNotTurnPatientOnesAwayFromTheFirstResolver() async throws {
        let mayAnswer = Latch()
        defer { mayAnswer.open() }
        let server = try TestServer.answering(port: freePort())
        let client = DirectClient.resolving(
            with: ScriptedResolver("first", [.loopback]), ScriptedResolver("second", [.loopback(2)]), clock: clock
        ) {
            $0.trust.defaultPolicy.handler = TrustHandler { _ in
                if !mayAnswer.value { clock.advance(by: .milliseconds(200)) }
                try? await mayAnswer.wait()
                return .useDefault
            }
        }
        let fallback = try TestServer.answering(address: .loopback(2), port: server.port)
        #expect(
            try await client.failure(of: server.byName().with { $0.options.connectTimeout = .milliseconds(200) }).code
                == .timedOut)
        mayAnswer.open()
        #expect(try await client.send(server.byName()).metrics.resolver == "first")
        #expect(fallback.requests.isEmpty)
    }

    @Test(
        .takesTurns, .needsHTTP3,
        arguments: ["/goaway", "/rejected", "/internal-error", "/hang-up", "/misdirected", "/silent"])
    func quicThatServesNothingGivesWayToTCP(path: String) async throws {
        let quic = try await QUICServer.aioquic.start()
        let relay = try DatagramRelay(to: quic.port)
        let tcp = try TestServer.answering(.http2, port: relay.port) { _ in
            Answer(200, ["Alt-Svc": "h3=\":\(relay.port)\""])
        }
        // QUIC's own timers need time to pass.
        let client = DirectClient.testing { $0.connections.http3HeadStart = .seconds(testTimeout) }
        var request = try quic.request(path, using: .automatic, at: relay.port)
        if path == "/silent" { request.options.silenceTimeout = .seconds(3) }
        if ["/goaway", "/rejected", "/misdirected"].contains(path) { request.method = .post }
        var all: [RequestMetrics] = []
        for _ in 0..<4 { all.append(try await client.send(request).metrics) }
        #expect(all.map(\.resendCount) == [0, 1, 0, 0])
        #expect(all[3].skippedRoutes.map(\.isQUIC) == [true])
        #expect(tcp.requests.count == 4)
        #expect(await client.snapshot().addresses.map { $0.quicProblem != nil } == [true])

        client.networkChanged()
        #expect(await client.snapshot().addresses.isEmpty)
    }

    @Test(.takesTurns, .needsHTTP3, arguments: [QUICServer.nginx, .caddy]) func altSvcIsReadAfterAPreconnect(
        kind: QUICServer
    )
        async throws
    {
        let server = try await kind.start(extra: "add_header Alt-Svc 'h3=\":$server_port\"';")
        try server.scratch.write("file", "a")
        let client = DirectClient.testing { $0.connections.http3HeadStart = .seconds(testTimeout) }
        let request = try server.request("/files/file", using: .automatic)
        try await client.preconnect(for: request)
        #expect([try await client.send(request).version, try await client.send(request).version] == [.http2, .http3])
    }

    @Test(.takesTurns, .needsHTTP3) func anOfferThatIsOlderThanItsLifetimeIsNone() async throws {
        let server = try await QUICServer.nginx.start(
            extra: "add_header Alt-Svc 'h3=\":$server_port\"; ma=60'; add_header Age 60;")
        let client = DirectClient.testing { $0.connections.http3HeadStart = .seconds(testTimeout) }
        for _ in 0..<2 { #expect(try await client.send(server.request("/name", using: .automatic)).version == .http2) }
    }

    @Test(.needsLoopbackAddresses) func aRetryPrefersAnAddressInBackoffToTheOneThatHasJustFailed() async throws {
        let (port, isSick) = (freePort(), Latch())
        let flaky = try TestServer.answering(address: .loopback(2), port: port) { _ in Answer(isSick.value ? 503 : 200)
        }
        let client = DirectClient.resolving(clock: .sleeping { _ in }) {
            ($0.options.addresses, $0.options.retries) = ([.loopback, .loopback(2)], RetryPolicy(maxRetries: 1))
        }
        _ = try await client.send(flaky.byName())
        isSick.open()
        let recovered = try TestServer.answering(port: port)
        #expect(try await client.send(flaky.byName()).status == .ok)
        #expect(recovered.requests.count == 1)
    }

    enum Trouble: CaseIterable { case refuses, hangsUp, misdirects }

    @Test(arguments: Trouble.allCases) func aRecordsTargetThatFailsGivesWayToTheNamesOwnAddress(trouble: Trouble)
        async throws
    {
        let own = try TestServer.answering()
        let target: TestServer? =
            switch trouble {
            case .refuses: nil
            case .hangsUp: try TestServer { try $0.readRequest() }
            case .misdirects: try TestServer.answering { _ in Answer(421) }
            }
        let client = DirectClient.resolving(
            with: RecordResolver([HTTPSRecord(port: target?.port ?? freePort())]), clock: clock
        ) {
            $0.connections.raceDelay = .seconds(testTimeout)
        }
        try await client.keepSending(own.byName()) { $0.metrics.resendCount == 0 && !$0.metrics.skippedRoutes.isEmpty }
        let tried = target?.requests.count
        #expect(try await client.send(own.byName()).text == "ok")
        #expect(target?.requests.count == tried)
    }

    @Test(.needsLoopbackAddresses, arguments: [true, false]) func aProxysRefusalIsForgotten(byTime: Bool) async throws {
        let proxy = try TestServer.answering(tls: nil) { _ in Answer(403) }
        let client = try DirectClient.resolving(
            with: ScriptedResolver("first", [.loopback(8)], lifetime: 3000), clock: clock
        ) {
            $0.options.proxies = .all(try Proxy(proxy.origin))
        }
        let request = try DirectRequest(url: "https://a.test/")
        _ = try await client.failure(of: request)
        if byTime { clock.advance(by: 1000) } else { client.networkChanged() }
        _ = try await client.failure(of: request)
        #expect(proxy.requests.map(\.target) == ["127.0.0.8:443", "a.test:443", "127.0.0.8:443", "a.test:443"])
    }

    @Test(.needsLoopbackAddresses) func aProxysDeadAddressGivesWayToTheNextResolvers() async throws {
        let proxy = try TestServer.answering(tls: nil, port: freePort())
        let client = try DirectClient.resolving(
            with: ScriptedResolver("first", [.loopback(2)]), ScriptedResolver("second", [.loopback]), clock: clock
        ) {
            $0.options.proxies = .all(try Proxy("proxy.test:\(proxy.port)"))
            $0.options.observer = log.add
            for index in 0..<2 { try $0.resolving.chain[index].serve(only: ["proxy.test"]) }
        }
        for _ in 0..<3 { #expect(try await client.send(DirectRequest(url: "http://a.test/")).text == "ok") }
        #expect(log[.attemptFailed].count == 1)
    }

    @Test(arguments: [true, false]) func theNeedForHTTP1IsForgotten(byTime: Bool) async throws {
        let server = try TestServer(.http2) { peer in
            guard peer.number % 2 == 0 else { return }
            try peer.send(.reset(peer.readRequest().stream, code: 0xD))
            peer.waitForClose()
        }
        let client = DirectClient.resolving(clock: clock)
        for _ in 0..<2 {
            _ = try await client.failure(of: server.request())
            if byTime { clock.advance(by: 1000) } else { client.networkChanged() }
        }
        #expect(server.requests.count == 2)
    }

    @Test func anAddressThatKeepsLosingHedgesIsEjected() async throws {
        let due = Watched(Promise<Void>())
        let mute = try TestServer { peer in
            _ = try peer.readRequest()
            due.value.fulfil(with: .success(()))
            peer.waitForClose()
        }
        let well = try TestServer.answering()
        let client = DirectClient.testing {
            $0.clock = .sleeping { _ in try await due.value.value }
            ($0.connections.addressOrder, $0.connections.raceDelay) = (.roundRobin, .seconds(testTimeout))
            ($0.options.endpoints, $0.options.retries) = (
                [mute, well].map(\.listener.endpoint), RetryPolicy(hedgeDelay: .seconds(1))
            )
        }
        for _ in 0..<60 {
            due.update { $0 = Promise() }
            #expect(try await client.send(mute.byName()).text == "ok")
            due.value.fulfil(with: .failure(CancellationError()))
        }
        #expect(mute.requests.count == 5)
        let addresses = await client.snapshot().addresses
        #expect(addresses.filter { !$0.isHealthy }.map(\.endpoint) == [mute.listener.endpoint])
    }

    @Test func updatesOfTrustDoNotRenewTheConnectTimeout() async throws {
        let mute = try TestServer(tls: nil) { $0.waitForClose() }
        let client = DirectClient.onManualClock { $0.options.connectTimeout = .seconds(1) }
        let request = try DirectRequest(url: "https://127.0.0.1:\(mute.port)/")
        async let error = client.failure(of: request)
        for connections in 1...4 {
            try await mute.listener.accepted.wait { $0 == connections }
            await client.advance(by: .milliseconds(250))
            if connections < 4 { client.updateTrust { _ in } }
        }
        #expect(try await error.advice?.contains("connectTimeout") == true)
    }

    @Test func aCleartextWebSocketIsTunnelledThroughAProxy() async throws {
        let proxy = try TestServer(tls: nil) { peer in
            _ = try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\n\r\n")
            _ = try WebSocketPeer(peer)
            peer.waitForClose()
        }
        let client = try DirectClient.onManualClock { $0.options.proxies = .all(try Proxy(proxy.origin)) }
        _ = try await client.openWebSocket(DirectRequest(url: "ws://a.test/feed"))
        #expect(proxy.requests.map { "\($0.method) \($0.target)" } == ["CONNECT a.test:80", "GET /feed"])
    }

    @Test(arguments: [405, 501]) func aWebSocketThatHTTP2RefusesIsTriedOverHTTP1(status: Int) async throws {
        let port = freePort()
        let front = try TestServer(.http2, port: port) { peer in
            try peer.send(Answer(status), to: WebSocketPeer.readHandshake(from: peer))
            peer.waitForClose()
        }
        let plain = try TestServer { peer in
            _ = try WebSocketPeer(peer)
            peer.waitForClose()
        }
        // The scripted servers speak one protocol each, so a relay gives the first connection to the one with HTTP/2.
        let relay = try Listener(address: .loopback, port: 0) { outer, number in
            let inner = try TestSocket(connectedTo: (number == 0 ? front : plain).listener.endpoint)
            Thread.detachNewThread { while case let bytes = inner.receive(), !bytes.isEmpty { try? outer.send(bytes) } }
            while case let bytes = outer.receive(), !bytes.isEmpty { try inner.send(bytes) }
            inner.shutDown()
        }
        let request = try front.request().with { $0.options.endpoints = [relay.endpoint] }
        let socket = try await DirectClient.onManualClock().openWebSocket(request)
        #expect(socket.head.version == .http11)
        #expect(socket.metrics.resendCount == 1)
    }

    @Test(.needsECH) func echThatNobodyAskedForYieldsToALimitOnTLS() async throws {
        let (server, key) = (try TestServer.answering(), try await ECHKey())
        let client = DirectClient.resolving(with: RecordResolver([HTTPSRecord(echConfigs: key.list)]), clock: clock) {
            $0.options.maximumTLSVersion = .tls12
        }
        #expect(try await client.send(server.byName()).metrics.connection?.tls?.version == "TLSv1.2")
        let error = try await client.failure(
            of: server.byName().with { $0.options.trust = .changing { $0.ech = .preferred } })
        #expect(error.description.contains("ECH was asked for, and it needs TLS 1.3"))
    }

    @Test(.needsECH, arguments: [0x303, 0x304]) func anAddressWithoutTheNamesECHIsExplained(version: Int32) async throws
    {
        let (server, key) = (try TestServer.answering(tls: ServerTLS(maxVersion: version)), try await ECHKey())
        let client = DirectClient.resolving(with: RecordResolver([HTTPSRecord(echConfigs: key.list)]), clock: clock)
        let error = try await client.failure(of: server.byName())
        #expect(error.reason.contains("ECH"))
        #expect(error.advice?.contains("ech to .off") == true)
    }

    @Test(.needsLoopbackAddresses, .takesTurns) func anErrorAndTheCommandSayWhatWasTriedAndPassedOver() async throws {
        let (port, server) = (
            freePort(), try TestServer.answering { $0.target == "/" ? .redirect(to: "/next") : Answer() }
        )
        let client = try DirectClient.onManualClock { $0.addressFilter = .only([try IPNetwork("127.0.0.1")]) }
        let request = try DirectRequest(url: "https://a.test:\(port)/").with {
            $0.options.addresses = [.loopback(2), .loopback]
        }
        let text = try await client.failure(of: request).description
        #expect(text.contains("(at 127.0.0.1:\(port)) (passed over 127.0.0.2:\(port): the address filter refuses it)"))
        #expect(await client.snapshot().addresses.map { $0.problem?.contains("refused") } == [true])

        let resolve = "a.example.test:\(server.port):127.0.0.2,127.0.0.1"
        let shown = try await CommandRunner().run(["-vL", "--resolve", resolve, server.url()]).errors
        #expect(shown.contains("* 127.0.0.2:\(server.port) failed: "))
        #expect(shown.contains("* Passed over 127.0.0.2:\(server.port): "))
    }
}

import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct ResolverChainTests {
    let clock = ClientClock.manual()

    enum BadAnswer: CaseIterable { case outage, empty, deadAddress, noTLS, impostor }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases, BadAnswer.allCases)
    func aPOSTMovesOnToTheNextResolverAndArrivesOnce(wire: Wire, trouble: BadAnswer) async throws {
        let good = try TestServer.answering(wire, port: freePort())
        let bad: TestServer? =
            switch trouble {
            case .noTLS:
                try TestServer(tls: nil, address: .loopback(2), port: good.port) { try $0.write("<html>portal") }
            case .impostor: try .impostor(at: .loopback(2), port: good.port)
            default: nil
            }
        let first = ScriptedResolver("first", trouble == .outage ? nil : trouble == .empty ? [] : [.loopback(2)])
        let client = DirectClient.resolving(with: first, ScriptedResolver("second", [.loopback]))
        let once = AsyncStream<[UInt8]> {
            $0.yield("order".bytes)
            $0.finish()
        }
        let metrics = try await client.send(DirectRequest(method: .post, url: good.url(), body: .stream(once))).metrics
        #expect(good.requests.map(\.body.text) == ["order"])
        #expect(bad?.requests.isEmpty != false)
        #expect(metrics.resolver == "second")
        #expect(metrics.resolverFailures.map(\.resolver) == ["first"])
        let codes: [BadAnswer: DirectError.Code] = [
            .outage: .resolverFailed, .empty: .nameNotResolved, .deadAddress: .connectFailed, .noTLS: .handshakeFailed,
            .impostor: .certificateNameMismatch,
        ]
        #expect(metrics.resolverFailures.first?.error.code == codes[trouble])

        let connections = bad?.connectionCount
        #expect(try await client.send(good.byName()).metrics.resolver == "second")
        #expect(bad?.connectionCount == connections)
        #expect(first.count == 1)
    }

    /// The second try's lookup began after the first response, so it cannot have lasted longer than the time since.
    @Test(arguments: [503, 401]) func theResolveTimeIsThatOfTheLastExchange(firstStatus: Int) async throws {
        struct Slow: AddressResolver {
            let name = "slow"

            func resolve(_ host: String) async throws -> ResolverAnswer {
                try await Task.sleep(for: .milliseconds(200))
                return ResolverAnswer(addresses: [.loopback])
            }
        }
        let server = try TestServer { peer in
            try peer.send(Answer(firstStatus, ["WWW-Authenticate": "Basic"]), to: peer.readRequest())
            try peer.serve { _ in Answer(body: "done") }
        }
        let times = Watched<[Duration]>([])
        let client = DirectClient.resolving(with: Slow()) {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.options.credentials = .digestOrBasic(user: "u", password: "p")
            $0.options.observer = { event in
                if event.kind == .responseReceived, let time = event.metrics?.totalTime {
                    times.update { $0.append(time) }
                }
            }
        }
        let response = try await client.send(server.byName())
        #expect(response.text == "done")
        #expect(response.metrics.resolver == "slow")
        #expect(times.value.count == 2)
        #expect(try response.metrics.resolveTime <= response.metrics.totalTime - #require(times.value.first))
    }

    @Test(.needsLoopbackAddresses) func aRequestThatTheServerMayHaveSeenDoesNotMoveOn() async throws {
        let other = try TestServer.answering(address: .loopback(2), port: freePort())
        let rude = try TestServer(port: other.port) { try $0.readRequest() }
        let client = DirectClient.resolving(
            with: ScriptedResolver("first", [.loopback]), ScriptedResolver("second", [.loopback(2)]))
        let error = try await client.failure(of: DirectRequest(method: .post, url: rude.url(), body: .text("order")))
        #expect(error.serverMayHaveSeenRequest)
        #expect(rude.requests.count == 1)
        #expect(other.connectionCount == 0)
    }

    @Test(.needsLoopbackAddresses) func theNextResolversAddressesFaceTheSameTrustPolicy() async throws {
        let server = try TestServer.answering(port: freePort())
        let client = DirectClient.resolving(
            with: ScriptedResolver("first", [.loopback(2)]), ScriptedResolver("second", [.loopback]))
        let stranger = TrustPolicy(anchors: TestCertificate(authority: "Other Root").anchors)
        let error = try await client.failure(of: server.byName().with { $0.options.trust = stranger })
        #expect(error.code == .certificateUnknownRoot)
        #expect(server.requests.isEmpty)
        #expect(error.attempts.map(\.endpoint.address) == [.loopback(2), .loopback])
        // That request's verdict does not keep another from the address.
        #expect(try await client.send(server.byName()).metrics.resolver == "second")
    }

    /// This and the next have a real deadline to keep, so they get a process whose threads no other test is using.
    @Test(.needsLoopbackAddresses, arguments: [true, false]) func silenceLeavesTimeForTheNextResolver(ofResolver: Bool)
        async
    {
        await #expect(processExitsWith: .success) { [ofResolver = ofResolver as Bool] in
            let server = try TestServer.answering(port: freePort())
            let hole = try BlackHole(address: .loopback(2), port: server.port)
            let first = ScriptedResolver("first", [hole.endpoint.address])
            if ofResolver { first.hold() }
            defer { first.release() }
            let client = DirectClient.resolving(with: first, ScriptedResolver("second", [.loopback]))
            let response = try await client.send(server.byName().with { $0.options.totalTimeout = .seconds(6) })
            #expect(response.metrics.resolver == "second")
            withExtendedLifetime(hole) {}
        }
    }

    @Test func aSlowResolverIsReturnedToWhenNoOtherHelps() async {
        await #expect(processExitsWith: .success) {
            let server = try TestServer.answering()
            let (slow, empty) = (ScriptedResolver("slow", [.loopback]), ScriptedResolver("empty", []))
            slow.hold()
            let client = DirectClient.resolving(with: slow, empty)
            async let response = client.send(server.byName().with { $0.options.totalTimeout = .seconds(6) })
            try await empty.asked.wait { !$0.isEmpty }
            slow.release()
            #expect(try await response.metrics.resolver == "slow")
            #expect(slow.count == 1)
        }
    }

    @Test func aResolverHasABudgetAndARequestADeadline() async throws {
        let (server, silent) = (try TestServer.answering(), ScriptedResolver("silent", [.loopback]))
        silent.hold()
        defer { silent.release() }
        let budgeted = DirectClient.resolving(with: silent) { $0.resolving.chain[0].timeout = .milliseconds(20) }
        let overBudget = try await budgeted.failure(of: server.byName())
        #expect(overBudget.code == .nameNotResolved)
        #expect(overBudget.reason.contains("silent: there was no answer within 20 ms"))
        let hurried = try server.byName().with { $0.options.totalTimeout = .milliseconds(20) }
        let late = try await DirectClient.resolving(with: silent).failure(of: hurried)
        #expect(late.code == .timedOut)
        #expect(late.phase == .resolve)
    }

    @Test func aResolverRestsAfterTwoFailuresUnlessNoOtherHelps() async throws {
        let server = try TestServer.answering(tls: nil)
        let (first, second) = (ScriptedResolver("first", nil), ScriptedResolver("second", [.loopback]))
        let client = DirectClient.resolving(with: first, second, clock: clock)
        func winner(_ host: String) async throws -> String? {
            try await client.send(server.byName(host: host)).metrics.resolver
        }
        for host in ["1.test", "2.test"] { #expect(try await winner(host) == "second") }
        first.answer([.loopback])
        #expect(try await winner("3.test") == "second")
        #expect(first.count == 2)
        clock.advance(by: 30)
        #expect(try await winner("4.test") == "first")

        first.answer(nil)
        for host in ["5.test", "6.test"] { #expect(try await winner(host) == "second") }
        first.answer([.loopback])
        second.answer([])
        #expect(try await winner("7.test") == "first")
    }

    @Test func oneFailedBatchIsOneFailure() async throws {
        let (server, first) = (try TestServer.answering(), ScriptedResolver("first", nil))
        let client = DirectClient.resolving(with: first, ScriptedResolver("second", [.loopback]))
        try await client.preresolve(["1.test", "2.test", "3.test"])
        first.answer([.loopback])
        #expect(try await client.send(server.byName()).metrics.resolver == "first")
    }

    @Test func theChainEndsInTheSystemResolverUnlessThatIsOff() async throws {
        let server = try TestServer.answering()
        let (request, empty) = (try server.byName(host: "localhost"), ScriptedResolver("first", []))
        let client = DirectClient.resolving(with: empty) { $0.resolving.usesSystemResolver = true }
        #expect(try await client.send(request).metrics.resolver == "system")
        #expect(try await DirectClient.resolving(with: empty).failure(of: request).code == .nameNotResolved)
    }

    @Test(.needsLoopbackAddresses) func rulesChooseTheResolverOnEveryHop() async throws {
        let target = try TestServer.answering(address: .loopback(2))
        let start = try TestServer.answering { _ in .redirect(to: target.url(host: "B.example.test")) }
        let (first, second) = (ScriptedResolver("first", [.loopback]), ScriptedResolver("second", [.loopback(2)]))
        let client = try DirectClient.resolving(with: first, second) {
            try $0.resolving.chain[0].serve(only: ["*.EXAMPLE.test"])
            try $0.resolving.chain[0].skip(["b.example.test."])
        }
        let response = try await client.send(start.byName())
        #expect(response.redirects.map(\.metrics.resolver) == ["first"])
        #expect(response.metrics.resolver == "second")
        #expect(first.asked.value == ["a.example.test"])
        #expect(second.asked.value == ["b.example.test"])
        #expect(try await client.askEachResolver(for: "other.test").map(\.resolver) == ["second"])
    }

    @Test(.needsLoopbackAddresses, arguments: ["alias", "lifetime", "network"], [true, false])
    func hijackChecksRefuseOnlyAnswersThatFailThem(check: String, passes: Bool) async throws {
        let server = try TestServer.answering()
        let first = ScriptedResolver("first", [.loopback], lifetime: 100, aliases: ["edge.cdn.test"])
        let client = try DirectClient.resolving(with: first, ScriptedResolver("second", [.loopback])) {
            switch check {
            case "alias": $0.resolving.chain[0].expectedAlias = passes ? "Edge.CDN.test." : "other.cdn.test"
            case "lifetime": $0.resolving.chain[0].maxPlausibleLifetime = .seconds(passes ? 100 : 99)
            default: $0.resolving.chain[0].allowedNetworks = [try IPNetwork(passes ? "127.0.0.0/30" : "127.0.0.2/31")]
            }
        }
        let metrics = try await client.send(server.byName()).metrics
        #expect(metrics.resolver == (passes ? "first" : "second"))
        #expect(metrics.resolverFailures.map { $0.error.reason.contains("looks hijacked") } == (passes ? [] : [true]))
    }

    @Test(.needsLoopbackAddresses) func aRouteHoldsAndNeverFallsBack() async throws {
        let (server, resolver) = (try TestServer.answering(port: freePort()), ScriptedResolver("first", [.loopback]))
        let client = try DirectClient.resolving(with: resolver) {
            try $0.routes.add(host: "A.example.test", addresses: [.loopback(2)])
        }
        #expect(try await client.failure(of: server.byName()).code == .connectFailed)
        #expect(resolver.count == 0)
    }

    @Test(.needsLoopbackAddresses, arguments: ["given", "literal", "mapped", "resolved", "redirected"])
    func theFilterSeesEveryAddress(source: String) async throws {
        let forbidden = try TestServer.answering(tls: nil, address: .loopback(2))
        let start = try TestServer.answering(tls: nil) { _ in .redirect(to: forbidden.url(host: "0x7f.2")) }
        let client = try DirectClient.resolving(with: ScriptedResolver("first", [.loopback(2)])) {
            $0.addressFilter = .only([try IPNetwork("127.0.0.1")])
        }
        let request =
            switch source {
            case "given": try forbidden.request()
            case "literal": try forbidden.byName(host: "127.0.0.2")
            case "mapped": try forbidden.byName(host: "[::ffff:127.0.0.2]")
            case "resolved": try forbidden.byName()
            default: try start.request()
            }
        #expect(try await client.failure(of: request).code == .addressRefused)
        #expect(forbidden.connectionCount == 0)
        #expect(start.requests.count == (source == "redirected" ? 1 : 0))
    }

    @Test func publicOnlyRefusesWhatIsNotGloballyReachable() async throws {
        let server = try TestServer.answering()
        let client = DirectClient.testing { $0.addressFilter = .publicOnly }
        #expect(try await client.failure(of: server.request()).code == .addressRefused)
        #expect(server.connectionCount == 0)
        let special = """
            0.0.0.0 10.1.2.3 100.64.0.1 169.254.0.1 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 \
            :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001:db8::1 fc00::1 fe80::1 ff02::1
            """
        let ordinary = "11.0.0.1 172.32.0.1 100.128.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1"
        for text in "\(special) \(ordinary)".split(separator: " ") {
            #expect(try IPAddress(String(text)).isPublic == ordinary.split(separator: " ").contains(text), "\(text)")
        }
    }
}

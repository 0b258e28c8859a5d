import DirectHTTPResolvers
import Foundation
import Testing

@Suite(.takesTurns) struct DNSResolverTests {
    @Test(.needs("unbound"), arguments: [nil, DoHResolver.Format.get, .post])
    func unboundIsUnderstood(format: DoHResolver.Format?) async throws {
        let unbound = try await Daemon.unbound(overHTTPS: format != nil)
        let url = "https://dns.example.test:\(unbound.port)/dns-query"
        let resolver: any AddressResolver =
            if let format {
                try DoHResolver(url: url, addresses: [.loopback], format: format, options: .testing)
            } else {
                try DNSResolver(servers: ["127.0.0.1:\(unbound.port)"], options: .testing)
            }
        let both: [IPAddress] = [.loopback, .loopback6]
        let expected = [
            "a.example.test.": ResolverAnswer(addresses: both, lifetime: .seconds(90)),
            "four.example.test": ResolverAnswer(addresses: [.loopback], lifetime: .seconds(45)),
            "b.example.test": ResolverAnswer(
                addresses: both, lifetime: .seconds(30), aliases: ["edge.example.test", "a.example.test"]),
            "missing.example.test": ResolverAnswer(addresses: [], lifetime: .seconds(25)),
        ]
        for (name, answer) in expected { #expect(try await resolver.resolve(name) == answer, "\(name)") }
        // They do not fit a datagram of 1,232 bytes.
        #expect(try await resolver.resolve("many.example.test").addresses.count == 120)
        #expect(try await resolver.lookupFailure(of: "elsewhere.test").reason.contains("REFUSED"))
        #expect(try await resolver.lookupFailure(of: "loop.example.test").reason.contains("aliases"))

        let server = try TestServer.answering()
        let response = try await DirectClient.resolving(with: resolver).send(server.byName(host: "b.example.test"))
        #expect(response.metrics.resolver == resolver.name)
        #expect(server.requests.map(\.serverName) == ["b.example.test"])
        withExtendedLifetime(unbound) {}
    }

    // MARK: Plain DNS

    func resolver(_ servers: String..., retryDelay: Duration = .seconds(testTimeout)) throws -> DNSResolver {
        var options = ResolverOptions.testing
        options.retryDelay = retryDelay
        return try DNSResolver(servers: servers, options: options)
    }

    @Test(.needsLoopbackAddresses) func onlyTheReplyToTheVeryQueryCounts() async throws {
        let server = try ScriptedDNSServer { query in
            let forged = WireDNS.reply(to: query, [WireDNS.address(.loopback(66), of: "a.example.test")])
            // The id, the response bit, a letter of the name, the type and the class.
            let changes: [(index: Int, mask: UInt8)] = [(0, 1), (2, 0x80), (13, 2), (29, 2), (31, 2)]
            return changes.map { change in forged.enumerated().map { $0 == change.index ? $1 ^ change.mask : $1 } }
                + [[], noise(40), WireDNS.usualReply(to: query)]
        }
        let resolver = try resolver(server.address)
        for _ in 0..<8 { #expect(try await resolver.resolve("a.example.test").addresses == [.loopback]) }
        let queries = server.queries.value
        #expect(Set(queries.map { $0.bytes.prefix(2) }).count > 12)
        #expect(Set(queries.map(\.port)).count > 12)
        #expect(queries.allSatisfy { $0.bytes.suffix(11).starts(with: [0, 0, 41, 4, 208]) })
    }

    @Test func aLostDatagramIsSentAgain() async throws {
        let lost = Watched(0)
        let server = try ScriptedDNSServer { query in
            guard WireDNS.asksForIPv4(query), lost.value < 2 else { return [WireDNS.usualReply(to: query)] }
            lost.update { $0 += 1 }
            return []
        }
        let answer = try await resolver(server.address, retryDelay: .milliseconds(20)).resolve("a.example.test")
        #expect(answer.addresses == [.loopback])
        #expect(lost.value == 2)
    }

    @Test func droppedAAAAQueriesDoNotCostTheAnswer() async throws {
        let server = try ScriptedDNSServer { WireDNS.asksForIPv4($0) ? [WireDNS.usualReply(to: $0)] : [] }
        let answer = try await resolver(server.address, retryDelay: .milliseconds(20)).resolve("a.example.test")
        #expect(answer == ResolverAnswer(addresses: [.loopback], lifetime: .seconds(10)))
        withExtendedLifetime(server) {}
    }

    @Test func closedAndFailingServersArePassedOverAndOldOnesGetNoEDNS() async throws {
        let failing = try ScriptedDNSServer { [WireDNS.reply(to: $0, [], flags: 0x8182)] }
        let old = try ScriptedDNSServer {
            [$0[11] == 0 ? WireDNS.usualReply(to: $0) : $0[..<2] + [0x80, 1] + repeatElement(0, count: 8)]
        }
        let resolver = try resolver("127.0.0.1:\(freePort())", failing.address, old.address)
        #expect(try await resolver.resolve("a.example.test").addresses == [.loopback])
        let asked = failing.queries.value.count
        _ = try await resolver.resolve("a.example.test")
        #expect(asked > 0)
        #expect(failing.queries.value.count == asked)
        #expect(old.queries.value.count == 8)
        #expect(
            try await self.resolver(failing.address).lookupFailure().reason
                == "\(failing.address): the server answered SERVFAIL")
    }

    enum StreamScript: CaseIterable { case dribbles, closes, floods, stalls }

    @Test(arguments: StreamScript.allCases) func aTruncatedReplyIsFetchedOverTCP(script: StreamScript) async throws {
        let port = freePort()
        let udp = try ScriptedDNSServer(port: port) { [WireDNS.reply(to: $0, [[0xC0]], flags: 0x8380)] }
        let tcp = try TestServer(tls: nil, port: port) { peer in
            let reply = WireDNS.usualReply(to: try peer.read(Int(try peer.read(2)[1])))
            while script == .floods { try peer.write([0, 1, 7]) }
            for byte in [0, UInt8(reply.count)] + reply.dropLast(script == .dribbles ? 0 : 1) { try peer.write([byte]) }
            if script != .closes { peer.waitForClose() }
        }
        let resolver = try resolver(udp.address)
        switch script {
        case .dribbles:
            #expect(try await resolver.resolve("a.example.test").addresses == [.loopback])
        case .closes:
            #expect(try await resolver.lookupFailure().reason.contains("closed without a reply"))
        case .floods:
            #expect(try await resolver.lookupFailure().reason.contains("no reply matched"))
        case .stalls:
            let lookup = Task { try await resolver.lookupFailure() }
            try await tcp.listener.accepted.wait { $0 == 2 }
            lookup.cancel()
            #expect(try await lookup.value.code == .cancelled)
        }
        try await tcp.waitUntilDisconnected()
        withExtendedLifetime(udp) {}
    }

    @Test func silenceEndsAfterThreeTries() async throws {
        let server = try ScriptedDNSServer { _ in [] }
        var options = ResolverOptions.testing
        options.timeout = .milliseconds(50)
        let error = try await DNSResolver(servers: [server.address], options: options).lookupFailure()
        #expect(error.code == .resolverFailed)
        #expect(error.reason.contains("no reply came"))
        try await server.queries.wait { $0.count == 6 }
    }

    // MARK: DoH

    func doh(_ service: TestServer, path: String = "/dns-query", format: DoHResolver.Format) throws -> DoHResolver {
        try DoHResolver(url: service.origin + path, format: format, options: .testing)
    }

    @Test func theAgeOfACachedReplyIsSubtracted() async throws {
        let service = try TestServer.service {
            Answer(status: 200, headers: ["Age": "25"], body: WireDNS.usualReply(to: $0.body))
        }
        #expect(try await doh(service, format: .post).resolve("a.example.test").lifetime == .seconds(35))
        #expect(
            service.requests.allSatisfy {
                $0.body.starts(with: [0, 0]) && $0.headers["accept"] == "application/dns-message"
            })
    }

    @Test func theJSONFormIsRead() async throws {
        let service = try TestServer.service { request in
            guard request.headers["accept"] == "application/dns-json", request.queryValues["key"] == "k" else {
                return Answer(400)
            }
            let authority = #""Authority":[{"name":"test.","type":6,"TTL":90,"data":"ns.test. a.test. 1 2 3 4 20"}]"#
            let address =
                request.queryValues["type"] == "1" ? #",{"name":"edge.test","type":1,"TTL":80,"data":"127.0.0.1"}"# : ""
            let found = #""Status":0,"Answer":[{"name":"A.test.","type":5,"TTL":50,"data":"edge.test."}\#(address)]"#
            let rest = request.queryValues["name"] == "a.test" ? found : #""Status":3"#
            return Answer(body: #"{"Question":{"name":"a.test."},"Comment":["x"],\#(rest),\#(authority)}"#)
        }
        let resolver = try doh(service, path: "/resolve?key=k", format: .json)
        #expect(
            try await resolver.resolve("a.test")
                == ResolverAnswer(addresses: [.loopback], lifetime: .seconds(50), aliases: ["edge.test"]))
        #expect(try await resolver.resolve("b.test") == ResolverAnswer(addresses: [], lifetime: .seconds(20)))
    }

    @Test(arguments: [#"{"Status":0,"RA":false}"#, #"{"Status":0,"RA":false,"AA":false,"Answer":[]}"#])
    func aReferralInJSONIsAFailure(body: String) async throws {
        let service = try TestServer.service { _ in Answer(body: body) }
        let error = try await doh(service, path: "/resolve", format: .json).lookupFailure()
        #expect(error.code == .resolverFailed)
        #expect(error.reason.contains("does not recurse"))
        withExtendedLifetime(service) {}
    }

    @Test(arguments: [
        #"{"Status":0}"#, #"{"Status":0,"RA":true}"#, #"{"Status":0,"RA":false,"AA":true}"#,
        #"{"Status":3,"RA":false}"#, #"{"Status":0,"RA":false,"Answer":[{"name":"a.test","type":46}]}"#,
    ])
    func otherJSONWithoutAddressesIsAnEmptyAnswer(body: String) async throws {
        let service = try TestServer.service { _ in Answer(body: body) }
        #expect(try await doh(service, path: "/resolve", format: .json).resolve("a.test").addresses == [])
        withExtendedLifetime(service) {}
    }

    @Test(arguments: [DoHResolver.Format.get, .post, .json])
    func aBadReplyIsAFailureThatHidesTheURLsToken(format: DoHResolver.Format) async throws {
        for reply in HTTPDNSTests.badReplies {
            let service = try TestServer.service { _ in reply }
            let resolver = try doh(service, path: "/hush?key=hush", format: format)
            let error = try await resolver.lookupFailure()
            var shown = "\(error) \(resolver) \(resolver.name)"
            dump((error, resolver), to: &shown)
            #expect(error.code == .resolverFailed)
            #expect(!shown.contains("hush"))
            #expect(service.requests.count == 2)
        }
    }

    /// Nothing is resolved here, so no built-in address is contacted.
    @Test func presetsNeedNoOtherResolver() throws {
        let presets = try [DoHResolver.cloudflare(), .google(format: .json), .aliDNS(format: .post)].map(\.server)
        #expect(
            presets.map(\.url.description) == [
                "https://cloudflare-dns.com/dns-query", "https://dns.google/resolve",
                "https://dns.alidns.com/dns-query",
            ])
        #expect(presets.map(\.addresses.count) == [4, 4, 2])
    }

    @Test func aGatewayThatDropsEDNSIsAskedWithout() async throws {
        let server = try ScriptedDNSServer { $0[11] == 0 ? [WireDNS.usualReply(to: $0)] : [] }
        let resolver = try resolver(server.address, retryDelay: .milliseconds(20))
        #expect(try await resolver.resolve("a.example.test").addresses == [.loopback])
    }
}

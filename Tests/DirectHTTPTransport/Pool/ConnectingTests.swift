import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct ConnectingTests {
    let client = DirectClient.testing()

    @Test(.needsLoopbackAddresses) func whenEveryAddressRefusesEachCauseIsGiven() async throws {
        var request = try DirectRequest(url: "https://a.example.test:\(freePort())/")
        request.options.addresses = [.loopback(1), .loopback(2)]
        let error = try await client.failure(of: request)
        #expect(error.code == .connectFailed)
        #expect(error.phase == .connect)
        #expect(!error.serverMayHaveSeenRequest)
        #expect(error.attempts.map(\.endpoint.address) == [.loopback(1), .loopback(2)])
        #expect(error.attempts.allSatisfy { $0.error.reason.contains("refused") })
    }

    enum Obstacle: CaseIterable { case dropsSYNs, ignoresTheHello, hasTheWrongCertificate }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases, Obstacle.allCases)
    func aBadFirstAddressLosesTheRaceAndIsRemembered(wire: Wire, obstacle: Obstacle) async throws {
        let port = freePort()
        let bad: any Sendable =
            switch obstacle {
            case .dropsSYNs: try BlackHole(address: .loopback(2), port: port)
            case .ignoresTheHello: try TestServer(tls: nil, address: .loopback(2), port: port) { $0.waitForClose() }
            case .hasTheWrongCertificate:
                try TestServer.answering(
                    wire, tls: ServerTLS(certificate: TestCertificate(names: ["portal.test"])), address: .loopback(2),
                    port: port)
            }
        let good = try TestServer.answering(wire, port: port)
        var request = try good.request(method: .post)
        (request.options.addresses, request.options.reusesConnections) = ([.loopback(2), .loopback], false)
        let first = try await client.send(request).metrics.connection
        #expect(first?.remote.address == .loopback)
        #expect(first?.failedAttempts.map(\.endpoint.address) == [.loopback(2)])
        #expect(try await client.send(request).metrics.connection?.failedAttempts.isEmpty == true)
        #expect(good.requests.count == 2)
        #expect((bad as? TestServer)?.requests.isEmpty ?? true)
    }

    @Test func theConnectTimeoutCoversTCPAndTLS() async throws {
        let hole = try BlackHole()
        let mute = try TestServer(tls: nil) { $0.waitForClose() }
        for (port, phase) in [(hole.endpoint.port, DirectError.Phase.connect), (mute.port, .tls)] {
            var request = try DirectRequest(url: "https://127.0.0.1:\(port)/")
            request.options.connectTimeout = .milliseconds(200)
            let error = try await client.failure(of: request)
            #expect(error.code == .timedOut)
            #expect(error.phase == phase)
            #expect(error.description.contains("connectTimeout"))
        }
        try await mute.waitUntilDisconnected()
    }

    @Test(arguments: Wire.allCases) func eachNameGetsItsOwnCertificateFromOneAddress(wire: Wire) async throws {
        let sites = ["a.example.test", "b.example.test"]
        let certificates = Dictionary(uniqueKeysWithValues: sites.map { ($0, TestCertificate(names: [$0])) })
        let server = try TestServer.answering(
            wire, tls: ServerTLS(certificate: TestCertificate(names: ["default.test"]), byName: certificates))
        for site in sites {
            #expect(
                try await client.send(server.request(host: site)).metrics.connection?.tls?.certificates[0].names == [
                    site
                ])
        }

        var workaround = try DirectRequest(url: server.url(host: "127.0.0.1"))
        workaround.headerFields["Host"] = "a.example.test"
        let error = try await client.failure(of: workaround)
        #expect(error.code == .certificateNameMismatch)
        #expect(error.description.contains("default.test"))
        #expect(error.description.contains("no SNI"))
    }

    @Test(arguments: [IPAddress.loopback, .loopback6]) func anAddressInTheURLSendsNoSNIAndMatchesAnIPName(
        address: IPAddress
    ) async throws {
        let server = try TestServer.answering(
            tls: ServerTLS(certificate: TestCertificate(names: [address.description])), address: address)
        _ = try await client.send(DirectRequest(url: server.url(host: address.hostText)))
        #expect(server.requests[0].serverName == nil)
        #expect(server.requests[0].headers["host"] == "\(address.hostText):\(server.port)")
        // The peer's address never stands in for the name.
        #expect(try await client.failure(of: server.request()).code == .certificateNameMismatch)
    }

    @Test(arguments: Wire.allCases) func aTrailingDotStaysInHostAndLeavesSNI(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        _ = try await client.send(server.request(host: "A.Example.TEST."))
        #expect(server.requests[0].serverName == "a.example.test")
        #expect(server.requests[0].headers["host"] == "a.example.test.:\(server.port)")
    }

    #if IDNA
        @Test func anInternationalNameIsSentAndVerifiedInPunycode() async throws {
            let server = try TestServer.answering(
                tls: ServerTLS(certificate: TestCertificate(names: ["xn--bcher-kva.test"])))
            _ = try await client.send(server.request(host: "Bücher.test"))
            #expect(server.requests[0].serverName == "xn--bcher-kva.test")
        }
    #endif

    @Test func sniAndTheVerifiedNameAreOverriddenSeparately() async throws {
        let server = try TestServer.answering()
        _ = try await client.send(server.request().with { $0.options.serverName = .omitted })
        _ = try await client.send(server.request(host: "c.test").with { $0.options.verifiedName = "B.example.test." })
        #expect(server.requests.map(\.serverName) == [nil, "c.test"])
        let fronted = try server.request(host: "c.test").with { $0.options.serverName = "a.example.test" }
        #expect(try await client.failure(of: fronted).code == .certificateNameMismatch)
    }

    @Test(arguments: Wire.allCases, [TLS1_2_VERSION, TLS1_3_VERSION])
    func laterConnectionsResumeTheSession(wire: Wire, version: Int32) async throws {
        let server = try TestServer.answering(wire, tls: ServerTLS(maxVersion: version))
        var request = try server.request().with { $0.options.reusesConnections = false }
        var sessions: [ConnectionInfo.TLS?] = []
        for _ in 0..<4 { sessions.append(try await client.send(request).metrics.connection?.tls) }
        #expect(sessions.map { $0?.isResumed } == [false, true, true, true])
        #expect(sessions[3]?.certificates.count == 2)
        request.options.resumesSessions = false
        _ = try await client.send(request)
        #expect(server.log.value.handshakes.map(\.isResumed) == [false, true, true, true, false])
    }

    @Test func theKeyLogGetsTheSecrets() async throws {
        let (server, lines) = (try TestServer.answering(), Watched<[String]>([]))
        _ = try await DirectClient.testing { $0.connections.keyLog = { line in lines.update { $0.append(line) } } }
            .send(server.request())
        #expect(lines.value.contains { $0.hasPrefix("CLIENT_TRAFFIC_SECRET_0 ") })
    }

    @Test func aServerOfTheWrongKindIsNamedAsSuch() async throws {
        let cleartext = try TestServer(tls: nil) { peer in
            try peer.write("HTTP/1.1 400 Bad Request\r\n\r\n")
            peer.waitForClose()
        }
        let error = try await client.failure(of: DirectRequest(url: "https://127.0.0.1:\(cleartext.port)/"))
        #expect(error.code == .handshakeFailed)
        #expect(error.description.contains("does not seem to speak TLS"))
        let old = try TestServer.answering(.http1)
        #expect(
            try await client.failure(of: old.request().with { $0.options.protocols = .http2Only }).reason.contains(
                "HTTP/2"))
    }

    @Test(.needsLinux) func theSourceAddressAndInterfaceAreUsed() async throws {
        let server = try TestServer { try $0.send(Answer(body: "\($0.socket.remote!.address)"), to: $0.readRequest()) }
        #expect(
            try await client.send(server.request().with { $0.options.sourceAddress = .loopback(9) }).text == "127.0.0.9"
        )
        #expect(try await client.send(server.request().with { $0.options.interface = "lo" }).status == 200)
        #expect(
            try await client.failure(of: server.request().with { $0.options.interface = "nosuch0" }).code == .bindFailed
        )
        #expect(
            try await client.failure(of: server.request().with { $0.options.sourceAddress = .loopback6 }).code
                == .bindFailed)
    }

    @Test(.needsLinux) func keepAliveIsSetOnTheSocket() async throws {
        let server = try TestServer.answering()
        let client = DirectClient.testing { $0.connections.keepAlive = TCPKeepAlive(idle: .seconds(77)) }
        let local = try await client.send(server.request()).metrics.connection?.local
        let descriptors = try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").compactMap { Int32($0) }
        let descriptor = try #require(
            descriptors.first {
                TestSocket.endpoint(of: $0, getsockname) == local
                    && TestSocket.endpoint(of: $0, getpeername)?.port == server.port
            })
        var (idle, length) = (Int32(0), socklen_t(4))
        getsockopt(descriptor, Int32(IPPROTO_TCP), TCP_KEEPIDLE, &idle, &length)
        #expect(idle == 77)
        await client.shutdown()
    }

    @Test func theRouteMapAndTheSystemResolverSupplyAddresses() async throws {
        let server = try TestServer.answering()
        let client = try DirectClient.testing {
            $0.resolving.usesSystemResolver = true
            try $0.routes.add(host: "A.example.test", addresses: [.loopback])
            try $0.routes.divert(host: "b.example.test", port: 443, toHost: "localhost", toPort: server.port)
        }
        #expect(try await client.send(DirectRequest(url: server.url())).metrics.resolver == nil)
        #expect(try await client.send(DirectRequest(url: "https://b.example.test/")).metrics.resolver == "system")
        #expect(server.requests[1].serverName == "b.example.test")
        #expect(server.requests[1].headers["host"] == "b.example.test")
        #expect(
            try await client.failure(of: server.request().with { $0.options.addressFamily = .ipv6 }).code
                == .nameNotResolved)
    }
}

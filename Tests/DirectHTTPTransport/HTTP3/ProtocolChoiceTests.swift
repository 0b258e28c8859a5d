import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct ProtocolChoiceTests {
    /// QUIC cannot lose for being slow on a busy machine.
    let patient = DirectClient.testing { $0.connections.http3HeadStart = .seconds(testTimeout) }

    func versions(from server: Daemon, using protocols: ProtocolPreference, by client: DirectClient) async throws
        -> [ProtocolVersion]
    {
        var versions: [ProtocolVersion] = []
        for _ in 0..<2 { versions.append(try await client.send(server.request("/name", using: protocols)).version) }
        return versions
    }

    @Test(.needsHTTP3) func altSvcLeadsToHTTP3() async throws {
        let server = try await QUICServer.nginx.start(extra: "add_header Alt-Svc 'h3=\":$server_port\"';")
        #expect(try await versions(from: server, using: .automatic, by: patient) == [.http2, .http3])
        #expect(try await versions(from: server, using: .tcpOnly, by: patient) == [.http2, .http2])
    }

    @Test(
        .needsLoopbackAddresses, .needsHTTP3,
        arguments: ["127.0.0.2:$server_port", "b.example.test:$server_port", ":1"])
    func altSvcNeverChangesTheEndpoint(authority: String) async throws {
        let server = try await QUICServer.nginx.start(extra: "add_header Alt-Svc 'h3=\"\(authority)\"';")
        #expect(try await versions(from: server, using: .automatic, by: patient) == [.http2, .http2])
    }

    @Test(.needsHTTP3) func anHTTPSRecordLeadsToHTTP3() async throws {
        let server = try await QUICServer.nginx.start()
        let client = DirectClient.resolving(with: RecordResolver([HTTPSRecord(protocols: ["h3"])])) {
            $0.connections.http3HeadStart = .seconds(testTimeout)
        }
        #expect(try await client.send(DirectRequest(url: server.url("/name"))).version == .http3)
    }

    @Test(.needsHTTP3) func aClosedPortCostsNoWait() async throws {
        let server = try await QUICServer.nginx.start(quic: false)
        #expect(try await versions(from: server, using: .http3Preferred, by: patient) == [.http2, .http2])
        #expect(try await patient.failure(of: server.request("/name", using: .http3Only)).code == .connectFailed)
    }

    @Test(.needsHTTP3) func aNetworkThatDropsUDPIsTriedOnce() async throws {
        let server = try await QUICServer.nginx.start(quic: false)
        let (sink, client) = (
            try TestSocket(boundTo: .loopback, port: server.port, kind: SOCK_DGRAM), DirectClient.testing()
        )
        let request = try server.request("/name", using: .http3Preferred).with { $0.options.reusesConnections = false }
        func triesQUIC() async throws -> Bool {
            #expect(try await client.send(request).version == .http2)
            var (count, byte) = (0, UInt8(0))
            while recv(sink.descriptor, &byte, 1, Int32(MSG_DONTWAIT)) > 0 { count += 1 }
            return count > 0
        }
        #expect(try await triesQUIC())
        #expect(try await !triesQUIC())
        client.networkChanged()
        #expect(try await triesQUIC())
        withExtendedLifetime(server) {}
    }

    /// This server's TCP port hangs up at once.
    @Test(.needsHTTP3) func quicThatBreaksBeforeAnyAnswerIsNotTriedAgain() async throws {
        let server = try await QUICServer.aioquic.start()
        let broken = try await patient.failure(
            of: server.request("/hang-up", using: .http3Preferred).with { $0.method = .post })
        #expect(broken.metrics?.connection?.version == .http3)
        #expect(try await patient.failure(of: server.request("/", using: .http3Preferred)).code == .handshakeFailed)
        patient.networkChanged()
        #expect(try await patient.send(server.request("/", using: .http3Preferred)).version == .http3)
    }

    @Test func http3AloneIsAnErrorWhereItCannotBeHad() async throws {
        let server = try TestServer.answering()
        var request = try DirectRequest(url: "http://a.example.test:\(server.port)/")
        (request.options.addresses, request.options.protocols) = ([.loopback], .http3Only)
        #expect(try await patient.failure(of: request).code == .invalidConfiguration)
        #expect(server.requests.isEmpty)
    }

    @Test(.disabled(if: ProtocolPreference.isHTTP3Available), arguments: ["--http3", "--http3-only"])
    func withoutTheTraitTheFlagsAreErrors(flag: String) async throws {
        let server = try TestServer.answering()
        let result = try await CommandRunner()(flag, server.url())
        #expect(result.status == 2)
        #expect(result.errors.contains("this build has none"))
    }

    static let offers: [(String, Int?)] = [
        (#"h3=":443""#, 86_400), (#"h2=":443"; ma=1, h3="A.test:443"; persist=1; MA="60""#, 60),
        (#"h3=":443"; x="a,\"b"; ma=5"#, 5),
        (#"h3=":443"; ma=99999999999999999999999"#, 30 * 86_400), (#"h3=":443", clear"#, nil), (#"h3-29=":443""#, nil),
        (#"h3=":65979""#, nil), (#"h3=":443"; ma=-1"#, nil), (#"h3=":443"#, nil), ("", nil),
    ]

    @Test(arguments: offers) func altSvcIsRead(value: String, seconds: Int?) throws {
        #expect(
            try AltSvc(parsing: value).http3Lifetime(at: Host(name: "a.test"), ports: [443])
                == seconds.map { Interval(.seconds($0)) })
    }
}

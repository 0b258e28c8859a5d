import DirectHTTP
import Testing

@testable import DirectHTTPTransport

/// A service that reloads its certificates every minute must not keep all the earlier ones.
@Suite(.takesTurns) struct ReplacedTrustTests {
    private struct Weak: Sendable {
        weak var object: (any AnyObject & Sendable)?
    }

    @Test(arguments: Wire.allCases) func aReplacedPolicyGoesWithItsLastConnection(wire: Wire) async throws {
        let (server, client) = (try TestServer.answering(wire), DirectClient.testing())
        func replacePolicy() -> Weak {
            let handler = TrustHandler { _ in .useDefault }
            client.updateTrust { $0.defaultPolicy.handler = handler }
            return Weak(object: handler)
        }
        let first = replacePolicy()
        _ = try await client.send(server.request())
        let second = replacePolicy()
        try await poll { first.object == nil }
        #expect(try await client.send(server.request()).metrics.connection?.tls?.isResumed == false)
        #expect(second.object != nil)
        await client.shutdown()
    }

    @Test(arguments: Wire.allCases) func aReplacedIdentityGoesWithItsLastConnection(wire: Wire) async throws {
        let server = try TestServer.answering(wire, tls: ServerTLS().demandingIdentity)
        let client = DirectClient.testing()
        func replaceIdentity(with name: String) throws -> Weak {
            let identity = try TestCertificate.user(name).asIdentity
            try client.setIdentity(identity, for: "a.example.test")
            return Weak(object: identity.key)
        }
        let first = try replaceIdentity(with: "Ann")
        _ = try await client.send(server.request())
        let second = try replaceIdentity(with: "Bob")
        client.networkChanged()
        try await poll { first.object == nil }
        #expect(try await client.send(server.request()).metrics.connection?.tls?.isResumed == false)
        #expect(second.object != nil)
        await client.shutdown()
    }
}

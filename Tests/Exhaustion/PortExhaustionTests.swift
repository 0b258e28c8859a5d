import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct PortExhaustionTests {
    @Test(.needsNamespaces, .inNamespaces) func runningOutOfPortsIsNotHeldAgainstTheAddress() async throws {
        let hasIPv6 = (try? TestSocket(boundTo: .loopback6, port: freePort())) != nil
        for address in [IPAddress.loopback] + (hasIPv6 ? [.loopback6] : []) {
            let server = try TestServer.answering(tls: nil, address: address, port: freePort())
            let client = DirectClient.resolving(with: ScriptedResolver("first", [address]))
            var hogs: [TestSocket] = []
            while let hog = try? TestSocket(connectedTo: server.listener.endpoint) { hogs.append(hog) }

            let error = try await client.failure(of: server.byName())
            #expect(error.code == .localResourcesExhausted, "\(address)")
            #expect(!error.serverMayHaveSeenRequest, "\(address)")
            #expect(error.description.contains("could not find a free local port"))

            // Unlike a close, a reset frees the port at once.
            for hog in hogs { hog.reset() }
            let response = try await client.send(server.byName())
            #expect(response.text == "ok")
            #expect(response.metrics.resolverFailures.isEmpty)
        }
    }

    /// The kernel gives both the same error number.
    @Test(.needsNamespaces, .inNamespaces) func havingNoIPv6AddressIsNoExhaustion() async throws {
        _ = try await Program("ip").run(["-6", "address", "flush", "dev", "lo"])
        let error = try await DirectClient.testing().failure(of: DirectRequest(url: "http://[::1]:\(freePort())/"))
        #expect(error.code == .connectFailed)
    }
}

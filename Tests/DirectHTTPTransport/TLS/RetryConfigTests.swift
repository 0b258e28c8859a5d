import DirectHTTP
import Foundation
import Testing

extension ECHKey {
    /// The config without the list's length.
    var config: [UInt8] { Array(list.dropFirst(2)) }

    /// The config with a GREASE extension that is mandatory, so that clients ignore it (RFC 9849, section 6.2.2).
    var greaseConfig: [UInt8] {
        config.prefix(2) + Self.counted(config.dropFirst(4).dropLast(2) + [0, 4, 0xFA, 0xFA, 0, 0])
    }

    static func counted(_ bytes: [UInt8]) -> [UInt8] { [UInt8(bytes.count >> 8), UInt8(bytes.count & 0xFF)] + bytes }
}

@Suite(.takesTurns, .needsECH) struct RetryConfigTests {
    /// Rejects every offer, and sends `configs` for the retry.
    func rejectingServer(_ key: ECHKey, sending configs: [UInt8]) async throws -> Daemon {
        var parts = key.pem.components(separatedBy: "-----")
        parts[6] = "\n\(Data(ECHKey.counted(configs)).base64EncodedString())\n"
        return try await Daemon("ech-server") { scratch, port in
            let front = TestCertificate(names: ["public.test"])
            try scratch.write("public.pem", front.pem + front.keyPEM)
            try scratch.write("sites.pem", TestCertificate.server.pem + TestCertificate.server.keyPEM)
            try scratch.write("ech.pem", parts.joined(separator: "-----"))
            return ["\(port)", scratch.path]
        }
    }

    @Test func aGreaseConfigDoesNotHideTheUsableOne() async throws {
        let (key, stale) = (try await ECHKey(), try await ECHKey())
        let servers = [
            try await rejectingServer(key, sending: key.config + key.greaseConfig), try await ECHTests().goServer(key),
        ]
        let balancer = try Listener { client, number in
            let server = try TestSocket(connectedTo: Endpoint(address: .loopback, port: servers[min(number, 1)].port))
            Thread.detachNewThread {
                while case let bytes = client.receive(), !bytes.isEmpty { try? server.send(bytes) }
                server.shutDown(SHUT_WR)
            }
            while case let bytes = server.receive(), !bytes.isEmpty { try client.send(bytes) }
        }
        let relay = try RecordingRelay(to: balancer.endpoint.port)
        let response = try await ECHTests().send(to: relay.port, configs: stale.list)
        #expect(response.metrics.connection?.tls?.ech == .acceptedAfterRetry)
        #expect(!relay.hasSeen(ECHTests.name))
        withExtendedLifetime(balancer) {}
    }

    @Test(.needsHTTP3) func theUsableConfigIsTriedOverQUIC() async throws {
        let (key, stale) = (try await ECHKey(), try await ECHKey())
        let server = try await rejectingServer(key, sending: key.config + key.greaseConfig)
        let error = try await failure {
            try await ECHTests().send(to: server.port, configs: stale.list) { $0.options.protocols = .http3Only }
        }
        #expect(error.reason.contains("rejected the ECH config that it had just given"))
        withExtendedLifetime(server) {}
    }

    @Test func configsThatCannotBeUsedDoNotTurnItOff() async throws {
        let (key, stale) = (try await ECHKey(), try await ECHKey())
        let server = try await rejectingServer(key, sending: key.greaseConfig)
        let relay = try RecordingRelay(to: server.port)
        let error = try await failure { try await ECHTests().send(to: relay.port, configs: stale.list) }
        #expect(error.code == .echFailed)
        #expect(error.reason.contains("none of its new configs"))
        #expect(!relay.hasSeen(ECHTests.name))
        withExtendedLifetime(server) {}
    }
}

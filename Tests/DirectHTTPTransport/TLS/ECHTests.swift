import DirectHTTP
import Foundation
import Testing

/// An ECH key for the public name `public.test`.
struct ECHKey {
    let pem: String

    init() async throws {
        let scratch = try Scratch()
        _ = try await Program("openssl-4").run(["ech", "-public_name", "public.test", "-out", scratch["ech.pem"]])
        pem = try scratch.read("ech.pem").text
    }

    var base64: String { pem.components(separatedBy: "-----")[6].filter { !$0.isWhitespace } }
    var list: [UInt8] { Array(Data(base64Encoded: base64)!) }
}

@Suite(.takesTurns, .needsECH) struct ECHTests {
    static let name = "a.example.test"

    func goServer(_ key: ECHKey?, issuer: TestCertificate = .root, asksForCertificate: Bool = false) async throws
        -> Daemon
    {
        try await Daemon("ech-server") { scratch, port in
            let front = TestCertificate(names: ["public.test"], issuer: issuer)
            try scratch.write("public.pem", front.pem + front.keyPEM)
            try scratch.write("sites.pem", TestCertificate.server.pem + TestCertificate.server.keyPEM)
            if let key { try scratch.write("ech.pem", key.pem) }
            return ["\(port)", scratch.path] + (asksForCertificate ? ["client-certificate"] : [])
        }
    }

    /// With the config in a record, and a second resolver that has none to fall back on.
    func send(
        to port: UInt16, configs: [UInt8], _ change: (inout DirectClient.Configuration) throws -> Void = { _ in }
    ) async throws -> DirectResponse {
        let client = try DirectClient.resolving(
            with: RecordResolver([HTTPSRecord(echConfigs: configs)]), RecordResolver([]), change: change)
        return try await client.send(DirectRequest(url: "https://\(Self.name):\(port)/"))
    }

    @Test(arguments: [false, true]) func goTakesTheConfigOrReplacesAStaleOne(isStale: Bool) async throws {
        let key = try await ECHKey()
        let server = try await goServer(isStale ? ECHKey() : key)
        let relay = try RecordingRelay(to: server.port)
        let response = try await send(to: relay.port, configs: key.list) {
            $0.trust.defaultPolicy.pins = [try TestCertificate.server.keyPins]
        }
        #expect(response.text == "\(Self.name) true X25519MLKEM768")
        #expect(response.metrics.connection?.tls?.ech == (isStale ? .acceptedAfterRetry : .accepted))
        #expect(relay.hasSeen("public.test"))
        #expect(!relay.hasSeen(Self.name))
        withExtendedLifetime(server) {}
    }

    @Test(arguments: [false, true]) func opensslTakesTheConfigOrReplacesAStaleOne(isStale: Bool) async throws {
        let key = try await ECHKey()
        let held = isStale ? try await ECHKey() : key
        let server = try await Daemon("openssl-4") { scratch, port in
            let both = TestCertificate(names: ["public.test", Self.name])
            let file = try scratch.write("both.pem", both.pem + both.keyPEM)
            return [
                "s_server", "-accept", "127.0.0.1:\(port)", "-www", "-cert", file, "-cert2", file, "-key2", file,
                "-servername", Self.name, "-ech_key", try scratch.write("ech.pem", held.pem),
            ]
        }
        let relay = try RecordingRelay(to: server.port)
        #expect(
            try await send(to: relay.port, configs: key.list).metrics.connection?.tls?.ech
                == (isStale ? .acceptedAfterRetry : .accepted))
        #expect(!relay.hasSeen(Self.name))
        withExtendedLifetime(server) {}
    }

    @Test(arguments: [true, false]) func anImpostorCanNeitherGiveConfigsNorTurnItOff(hasKey: Bool) async throws {
        let server = try await goServer(hasKey ? ECHKey() : nil, issuer: .foreignRoot, asksForCertificate: true)
        let (relay, key) = (try RecordingRelay(to: server.port), try await ECHKey())
        let error = try await failure {
            try await send(to: relay.port, configs: key.list) {
                $0.options.identity = try TestCertificate.user("Ann").asIdentity
            }
        }
        #expect(error.code == .echFailed)
        #expect(relay.hasSeen("public.test"))
        #expect(!relay.hasSeen(Self.name))
        #expect(try !server.scratch.read("out").text.contains("certificates: 1"))
    }

    @Test func aFailureDoesNotMakeLaterRequestsSendTheName() async throws {
        let (relay, key) = (try RecordingRelay(to: freePort()), try await ECHKey())
        let impostor = try await goServer(nil, issuer: .foreignRoot)
        let other = try RecordingRelay(to: impostor.port)
        let client = DirectClient.resolving(
            with: RecordResolver([HTTPSRecord(echConfigs: key.list)]), RecordResolver([HTTPSRecord(port: other.port)]))
        for _ in 0..<3 { _ = try await client.failure(of: DirectRequest(url: "https://\(Self.name):\(relay.port)/")) }
        #expect(other.hasSeen("public.test"))
        #expect(!other.hasSeen(Self.name))
        withExtendedLifetime(impostor) {}
    }

    @Test func aFailedLookupOfTheRecordFailsTheRequest() async throws {
        let relay = try RecordingRelay(to: freePort())
        let client = DirectClient.resolving(with: RecordResolver(nil), RecordResolver([])) {
            $0.trust.defaultPolicy.ech = .preferred
        }
        #expect(
            try await client.failure(of: DirectRequest(url: "https://\(Self.name):\(relay.port)/")).code == .echFailed)
        #expect(relay.connections == 0)
    }

    @Test func aServerOfTLS12CannotTurnItOff() async throws {
        let server = try TestServer.answering(tls: ServerTLS(maxVersion: 0x303))
        let (relay, key) = (try RecordingRelay(to: server.port), try await ECHKey())
        #expect(try await failure { try await send(to: relay.port, configs: key.list) }.code == .handshakeFailed)
        #expect(!relay.hasSeen(Self.name))
        withExtendedLifetime(server) {}
    }

    @Test func theHolderOfThePublicNameTurnsItOffUnlessItIsRequired() async throws {
        let (server, key) = (try await goServer(nil), try await ECHKey())
        let relay = try RecordingRelay(to: server.port)
        #expect(
            try await failure {
                try await send(to: relay.port, configs: key.list) { $0.trust.defaultPolicy.ech = .required }
            }.code == .echFailed)
        #expect(!relay.hasSeen(Self.name))
        #expect(try await send(to: relay.port, configs: key.list).metrics.connection?.tls?.ech == .turnedOffByServer)
        #expect(relay.hasSeen(Self.name))
        withExtendedLifetime(server) {}
    }

    @Test func junkConfigsSendNothing() async throws {
        let (relay, key) = (try RecordingRelay(to: freePort()), try await ECHKey())
        for junk in [noise(70), Array(key.list.dropLast()), [0, 0]] {
            #expect(try await failure { try await send(to: relay.port, configs: junk) }.code == .echFailed)
        }
        let unknownVersion: [UInt8] = [0, 5, 0xFE, 0x0A, 0, 1, 0]
        #expect(
            try await failure {
                try await send(to: relay.port, configs: unknownVersion) { $0.trust.defaultPolicy.ech = .required }
            }.code == .echFailed)
        #expect(relay.connections == 0)
    }

    @Test func aClientCertificateGoesToTheHiddenServerAlone() async throws {
        let (server, stale) = (try await goServer(ECHKey(), asksForCertificate: true), try await ECHKey())
        let relay = try RecordingRelay(to: server.port)
        #expect(
            try await send(to: relay.port, configs: stale.list) {
                $0.options.identity = try TestCertificate.user("Ann").asIdentity
            }.status == 200)
        #expect(try server.scratch.read("out").text.ranges(of: "certificates: 1").count == 1)
        #expect(!relay.hasSeen(Self.name))
    }

    @Test(.needsHTTP3, arguments: [false, true]) func itWorksOverQUIC(isStale: Bool) async throws {
        let key = try await ECHKey()
        let server = try await goServer(isStale ? ECHKey() : key)
        let response = try await send(to: server.port, configs: key.list) { $0.options.protocols = .http3Only }
        #expect(response.text.hasPrefix("\(Self.name) true"))
        #expect(response.metrics.connection?.tls?.ech == (isStale ? .acceptedAfterRetry : .accepted))
        let impostor = try await goServer(ECHKey(), issuer: .foreignRoot)
        #expect(
            try await failure {
                try await send(to: impostor.port, configs: key.list) { $0.options.protocols = .http3Only }
            }.code == .echFailed)
        withExtendedLifetime((server, impostor)) {}
    }

    @Test(arguments: [true, false]) func noCommandSendsTheName(isGenuine: Bool) async throws {
        let key = try await ECHKey()
        let server = try await goServer(isGenuine ? key : nil, issuer: .foreignRoot)
        let (relay, dhttp) = (try RecordingRelay(to: server.port), CommandRunner())
        let tail = [
            "--ech", "ecl:\(key.base64)", "--connect-to", "::127.0.0.1:", "https://\(Self.name):\(relay.port)/",
        ]
        for words in [["-v"], ["inspect"], ["load", "-n", "3", "-c", "1"]] {
            let result = try await dhttp.run(words + tail)
            #expect((result.status == 0) == isGenuine, "\(words): \(result.errors)")
            #expect(!isGenuine || words[0] == "load" || (result.text + result.errors).contains("accepted"))
        }
        #expect(try await dhttp.run(["--ech", "hard"] + tail.dropFirst(2)).status == 101)
        #expect(!relay.hasSeen(Self.name))
        withExtendedLifetime(server) {}
    }

    @Test func greaseAndOffSendTheName() async throws {
        let key = try await ECHKey()
        let server = try await goServer(key)
        for (policy, outcome) in [(ECHPolicy.grease, ECHOutcome.greased), (.off, .notOffered)] {
            let response = try await send(to: server.port, configs: key.list) { $0.trust.defaultPolicy.ech = policy }
            #expect(response.text.hasPrefix("\(Self.name) false"))
            #expect(response.metrics.connection?.tls?.ech == outcome)
        }
        withExtendedLifetime(server) {}
    }

    @Test func postQuantumKeysCanBeRequiredOrTurnedOff() async throws {
        let server = try await goServer(nil)
        for (policy, group) in [(PostQuantumPolicy.required, "X25519MLKEM768"), (.off, "X25519")] {
            let response = try await send(to: server.port, configs: []) {
                ($0.trust.defaultPolicy.ech, $0.trust.defaultPolicy.postQuantum) = (.off, policy)
            }
            #expect(response.text.hasSuffix(group))
            #expect(response.metrics.connection?.tls?.keyExchange?.uppercased() == group)
        }
        let classic = try TestServer.answering(tls: ServerTLS(maxVersion: 0x303))
        #expect(try await classic.refusal(under: .changing { $0.postQuantum = .required })?.code == .handshakeFailed)
        withExtendedLifetime(server) {}
    }
}

@Suite(.takesTurns, .disabled(if: ECHPolicy.isAvailable)) struct WithoutECHTests {
    @Test(arguments: ["grease", "true", "hard"]) func askingForItIsAnError(mode: String) async throws {
        let relay = try RecordingRelay(to: freePort())
        let result = try await CommandRunner()("--ech", mode, "https://a.example.test:\(relay.port)/")
        #expect(result.errors.contains("this build has none"))
        #expect(relay.connections == 0)
    }
}

import DirectHTTPResolvers
import Foundation
import Testing

@Suite(.takesTurns) struct SavedAnswersTests {
    let scratch = try! Scratch()
    let server = try! TestServer.answering(port: freePort())
    let warnings = Watched<[String]>([])

    func client(
        _ first: ScriptedResolver, _ second: ScriptedResolver = ScriptedResolver("spare", nil),
        networks: [IPNetwork] = []
    )
        -> DirectClient
    {
        DirectClient.resolving(with: first, second) { [warnings] in
            $0.resolving.cache.file = scratch["cache"]
            $0.resolving.chain[0].allowedNetworks = networks
            $0.warningHandler = { message in warnings.update { $0.append(message) } }
        }
    }

    func fixture() throws -> String {
        try String(contentsOfFile: fixturePath("dns-cache-v1.json"), encoding: .utf8)
    }

    @Test func theNextRunUsesTheAnswersOfTheLast() async throws {
        let earlier = client(ScriptedResolver("same", []), ScriptedResolver("same", [.loopback]))
        _ = try await earlier.send(server.byName())
        await earlier.shutdown()
        #expect(try FileManager.default.contentsOfDirectory(atPath: scratch.path) == ["cache"])

        let second = ScriptedResolver("same", nil)
        let metrics = try await client(ScriptedResolver("same", []), second).send(server.byName()).metrics
        #expect(metrics.resolver == "same #2")
        #expect(second.count == 0)
        #expect(warnings.value.isEmpty)
    }

    @Test(arguments: [false, true]) func versionOneIsRead(asWindowsSavesIt: Bool) async throws {
        let text = try fixture()
        try scratch.write("cache", asWindowsSavesIt ? "\u{FEFF}" + text.replacing("\n", with: "\r\n") : text)
        let resolver = ScriptedResolver("first", nil)
        let client = client(resolver)
        #expect(try await client.send(server.byName()).text == "ok")
        #expect(resolver.count == 0)
        for host in ["b.example.test", "localhost"] {
            #expect(try await client.failure(of: server.byName(host: host)).code == .nameNotResolved)
        }
        #expect(warnings.value.isEmpty)
    }

    @Test(.needsLoopbackAddresses) func aSavedAnswerMustStillBeInTheAllowedNetworks() async throws {
        try scratch.write("cache", fixture())
        let client = client(ScriptedResolver("first", nil), networks: [try IPNetwork("127.0.0.2")])
        #expect(try await client.failure(of: server.byName()).code == .nameNotResolved)
    }

    @Test(arguments: [
        (#"{"format":"direct-http-dns","version":2,"answers":[{"na"#, "damaged"),
        (#"{"format":"direct-http-dns","answers":"# + String(repeating: "[", count: 600), "damaged"),
        (#"{"version":1,"answers":7}"#, "something else"), ("my notes", "something else"),
        ("{\"version\":1,\"format\":\"dhttp-load\"}", "something else"), ("{\"version\":4}", "another version"),
        ("\n", nil),
    ])
    func aFileThatCannotBeUsedFailsNoRequest(contents: String, warning: String?) async throws {
        try scratch.write("cache", contents)
        let client = client(ScriptedResolver("first", [.loopback]))
        #expect(try await client.send(server.byName()).text == "ok")
        await client.shutdown()
        #expect(warnings.value.map { $0.contains(warning ?? "") } == (warning == nil ? [] : [true]))
        let saved = try scratch.read("cache").text
        #expect(warning == nil || warning == "damaged" ? saved.contains("a.example.test") : saved == contents)
    }

    @Test func aPipeIsNotWaitedOn() async throws {
        try #require(mkfifo(scratch["cache"], 0o600) == 0)
        #expect(try await client(ScriptedResolver("first", [.loopback])).send(server.byName()).text == "ok")
        #expect(warnings.value.map { $0.contains("not a regular file") } == [true])
    }

    @Test(arguments: [
        #"{"answers":["yes","no"]}"#, #"{"version":1,"answers":[{"question":1}]}"#,
        #"{"version":1,"answers":[],"quiz":"capitals"}"#,
    ])
    func anotherProgramsJSONIsNeverOverwritten(contents: String) async throws {
        try scratch.write("cache", contents)
        let client = client(ScriptedResolver("first", [.loopback]))
        _ = try await client.send(server.byName())
        await client.shutdown()
        #expect(try scratch.read("cache").text == contents)
    }

    @Test(.needsLoopbackAddresses) func twoServicesShareAFileAndNoAnswer() async throws {
        let staging = try TestServer.answering(address: .loopback(2), port: server.port)
        let services = try ["127.0.0.1", "127.0.0.2"].map {
            try TestServer.service(AlibabaStandIn(ipv4: [$0], ipv6: []).answer)
        }
        for service in services + services {
            let resolver = try AlibabaResolver(
                account: "100000", secret: AlibabaStandIn.secret, servers: .endpoints([service.origin]),
                options: .testing)
            let client = DirectClient.resolving(with: resolver) { $0.resolving.cache.file = scratch["cache"] }
            _ = try await client.send(server.byName())
            await client.shutdown()
        }
        #expect([server, staging].map(\.requests.count) == [2, 2])
        #expect(services.map(\.requests.count) == [1, 1])
        #expect(try !scratch.read("cache").text.contains(AlibabaStandIn.secret))
    }

    @Test(.needsLoopbackAddresses) func aVersionOneAnswerOfAnUnknownAccountIsLookedUpAgain() async throws {
        try scratch.write(
            "cache", fixture().replacing("first", with: "alibaba").replacing("127.0.0.1", with: "127.0.0.2"))
        let staging = try TestServer.answering(address: .loopback(2), port: server.port)
        let service = try TestServer.service(AlibabaStandIn(requiresSignature: false, ipv6: []).answer)
        let resolver = try AlibabaResolver(account: "100000", servers: .endpoints([service.origin]), options: .testing)
        let client = DirectClient.resolving(with: resolver) { $0.resolving.cache.file = scratch["cache"] }
        _ = try await client.send(server.byName())
        #expect(service.requests.count == 1)
        #expect(staging.connectionCount == 0)
    }

    @Test func theWarningHandlerMayUseItsClient() async throws {
        try scratch.write("cache", "my notes")
        let made = Watched<DirectClient?>(nil)
        let client = DirectClient.testing { [warnings] in
            $0.resolving.cache.file = scratch["cache"]
            $0.warningHandler = { message in
                let finished = Latch()
                Thread.detachNewThread {
                    _ = try? made.value?.taskExecutors
                    finished.open()
                }
                if (try? finished.block()) != nil { warnings.update { $0.append(message) } }
            }
        }
        made.update { $0 = client }
        defer { made.update { $0 = nil } }
        _ = try await onThread { try client.taskExecutors.count }
        #expect(warnings.value.count == 1)
    }

    @Test(arguments: [("dns-query", true), ("other", false)])
    func versionTwoIsReadByItsOwnService(path: String, isUsed: Bool) async throws {
        try FileManager.default.copyItem(atPath: fixturePath("dns-cache-v2.json"), toPath: scratch["cache"])
        let resolver = try DoHResolver(url: "https://127.0.0.1:1/\(path)", options: .testing)
        let client = DirectClient.resolving(with: resolver) { $0.resolving.cache.file = scratch["cache"] }
        #expect((try? await client.send(server.byName()).text) == (isUsed ? "ok" : nil))
    }
}

import DirectHTTP
import Testing

/// The run that saved an answer may have had other checks for hijacking than the one that loads it.
@Suite(.takesTurns) struct SavedAnswerCheckTests {
    let scratch = try! Scratch()
    let server = try! TestServer.answering()

    func succeeds(with addresses: [IPAddress]?, alias: String? = nil, lifetime: Int? = nil) async throws -> Bool {
        let resolver = ScriptedResolver("first", addresses, lifetime: 100, aliases: ["edge.example.test"])
        let client = DirectClient.resolving(with: resolver) {
            $0.resolving.cache.file = scratch["cache"]
            $0.resolving.chain[0].expectedAlias = alias
            $0.resolving.chain[0].maxPlausibleLifetime = lifetime.map { .seconds($0) }
        }
        let response = try? await client.send(server.byName())
        await client.shutdown()
        return response != nil
    }

    @Test func anUncheckedAnswerServesOnlyAStepWithoutChecks() async throws {
        try #require(try await succeeds(with: [.loopback]))
        #expect(try await succeeds(with: nil))
        #expect(try await !succeeds(with: nil, alias: "other.example.test"))
        #expect(try await !succeeds(with: nil, lifetime: 50))
    }

    @Test func aCheckedAnswerServesAStepThatIsNoStricter() async throws {
        try #require(try await succeeds(with: [.loopback], alias: "edge.example.test", lifetime: 200))
        #expect(try await succeeds(with: nil, alias: "edge.example.test", lifetime: 200))
        #expect(try await succeeds(with: nil, lifetime: 300))
        #expect(try await !succeeds(with: nil, alias: "other.example.test"))
        #expect(try await !succeeds(with: nil, lifetime: 50))
    }
}

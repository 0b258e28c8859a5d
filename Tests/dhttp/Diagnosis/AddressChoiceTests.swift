import DirectHTTP
import Testing

/// `inspect` and `load` give their requests an address, and must choose it by the rules of a transfer.
@Suite(.takesTurns) struct AddressChoiceTests {
    static let commands = [["inspect"], ["load", "-n", "2", "-c", "1"]]

    let dhttp = CommandRunner()
    let name = "a.example.test"

    func echRecord(_ list: [UInt8]) -> [UInt8] { [0, 1, 0, 0, 5] + ECHKey.counted(list) }

    @Test(arguments: commands) func aBlockEndsTheSearch(command: [String]) async throws {
        let server = try TestServer.answering()
        let (filter, next) = (try WireDoH(address: IPAddress("0.0.0.0")), try WireDoH())
        #expect(try await dhttp.run(command + filter.flags + next.flags + [server.url()]).status == 6)
        #expect(server.connectionCount == 0)
    }

    @Test(arguments: commands) func aBlockOverPlainDNSYieldsToAResolverThatWasAdded(command: [String]) async throws {
        let (server, nowhere) = (try TestServer.answering(), try IPAddress("0.0.0.0"))
        let filter = try ScriptedDNSServer { [name] in [WireDNS.reply(to: $0, [WireDNS.address(nowhere, of: name)])] }
        let next = try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] }
        let flags = ["--dns-servers", "\(filter.address),\(next.address)", "--no-system-dns", server.url()]
        // Only `inspect` makes a resolver of each server.
        #expect(try await dhttp.run(command + flags).status == (command[0] == "inspect" ? 0 : 6))
        withExtendedLifetime((filter, next)) {}
    }

    @Test func inspectSkipsARecordThatRequiresECHWhenThereIsNone() async throws {
        let (server, hidden, key) = (
            try TestServer.answering(), try TestServer.answering(), [UInt8]([0, 4, 0, 1, 0, 0])
        )
        let port = [UInt8(hidden.port >> 8), UInt8(hidden.port & 255)]
        let record = [0, 1, 0, 0, 0, 0, 2, 0, 5, 0, 3, 0, 2] + port + [0, 5] + ECHKey.counted(key)
        let doh = try WireDoH(records: [record], port: server.port)
        #expect(try await dhttp.run(["inspect", "--ech", "false", server.url()] + doh.flags).status == 0)
        #expect(hidden.connectionCount == 0)
    }

    @Test(.needsECH, arguments: commands) func aSavedConfigHoldsWhileDoHIsDown(command: [String]) async throws {
        let key = try await ECHKey()
        let server = try await ECHTests().goServer(key)
        let relay = try RecordingRelay(to: server.port)
        let (doh, spare) = (try WireDoH(records: [echRecord(key.list)], port: relay.port), try WireDoH())
        let flags = doh.flags + spare.flags + ["--dns-cache", dhttp.scratch["cache"], "https://\(name):\(relay.port)/"]
        try #require(try await dhttp.run(flags).status == 0)
        doh.isDown.open()
        #expect(try await dhttp.run(command + flags).status == 0)
        #expect(!relay.hasSeen(name))
        withExtendedLifetime(server) {}
    }

    @Test(.needsECH, arguments: commands) func aMalformedConfigDoesNotHideAGoodOne(command: [String]) async throws {
        let key = try await ECHKey()
        let server = try await ECHTests().goServer(key)
        let relay = try RecordingRelay(to: server.port)
        let doh = try WireDoH(
            records: [echRecord([0, 4, 0xFE, 0x0D, 0, 0]), [0, 2] + echRecord(key.list).dropFirst(2)], port: relay.port)
        #expect(try await dhttp.run(command + doh.flags + ["https://\(name):\(relay.port)/"]).status == 0)
        #expect(!relay.hasSeen(name))
        withExtendedLifetime(server) {}
    }

    @Test(.needsECH) func loadAsksNoPlainDNSForAHiddenName() async throws {
        let key = try await ECHKey()
        let server = try await ECHTests().goServer(key)
        let doh = try WireDoH(records: [echRecord(key.list)], port: server.port)
        let dns = try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] }
        let flags = doh.flags + ["--dns-servers", "\(dns.address)", "https://\(name):\(server.port)/"]
        #expect(try await dhttp.run(Self.commands[1] + flags).status == 0)
        #expect(dns.queries.value.isEmpty)
        withExtendedLifetime(server) {}
    }
}

import Testing

@Suite(.takesTurns) struct NetrcTests {
    static let ours = "machine a.example.test login u password p\n"

    @Test(arguments: [
        "machine git.test\n  login x\n  method interactive\n" + ours,
        "machine git.test login x password y method interactive " + ours,
        "machine git.test password two words " + ours, "machine git.test password \"open\n" + ours,
        ours + "machine git.test login", "machine a.example.test auth default login u\npassword p\nmethod interactive",
    ])
    func otherToolsEntriesDoNotStopOurs(netrc: String) async throws {
        let (dhttp, server) = (CommandRunner(), try TestServer.answering())
        #expect(try await dhttp("--netrc-file", dhttp.scratch.write("netrc", netrc), server.url()).errors == "")
        #expect(server.requests.map { $0.headers["authorization"] } == ["Basic dTpw"])
    }

    @Test func aMisspeltMachineSendsNoLoginToTheHostBeforeIt() async throws {
        let (dhttp, server) = (CommandRunner(), try TestServer.answering())
        let netrc = try dhttp.scratch.write("netrc", Self.ours + "mahcine git.test\nlogin x\npassword y\n")
        #expect(try await dhttp("--netrc-file", netrc, server.url()).errors.contains("Line 3 of"))
        #expect(server.requests.isEmpty)
    }
}

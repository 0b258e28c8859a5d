import DirectHTTP
import Testing

@Suite(.takesTurns) struct OrdinaryBodyTests {
    let client = DirectClient.testing()

    @Test func anEventMayHoldAnImage() async throws {
        let image = String(repeating: "A", count: 2_000_000)
        let server = try TestServer.answering { _ in Answer(body: "data: \(image)\n\n") }
        let event = try await client.open(server.request()).body.serverSentEvents.first { _ in true }
        #expect(event?.data.utf8.count == 2_000_000)
        #expect(try await client.open(server.request()).body.lines.first { _ in true }?.utf8.count == 2_000_006)
    }

    @Test(arguments: [true, false]) func rawDeflateMayEndWithZlibsChecksum(isRight: Bool) async throws {
        let text = sampleJSON(records: 2000)
        var coded = Array(text.deflated(windowBits: 15).dropFirst(2))
        if !isRight { coded[coded.count - 1] ^= 1 }
        let server = try TestServer.answering { [coded] _ in
            Answer(status: 200, headers: ["Content-Encoding": "deflate"], body: coded)
        }
        if isRight {
            #expect(try await client.send(server.request()).body.isSame(as: text))
        } else {
            #expect(try await client.failure(of: server.request()).code == .decodingFailed)
        }
    }
}

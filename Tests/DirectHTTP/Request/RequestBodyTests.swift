import DirectHTTP
import Testing

@Suite(.takesTurns) struct RequestBodyTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases, [0, 5, 300_000]) func trailersFollowTheBodyOnEveryHop(wire: Wire, size: Int)
        async throws
    {
        let server = try TestServer.answering(wire) { $0.target == "/" ? .redirect(307, to: "/next") : Answer() }
        let body = DirectRequest.Body.bytes(noise(size)).withTrailers { ["X-Sum": "7"] }
        _ = try await client.send(server.request(method: .post, body: body))
        #expect(server.requests.map(\.body) == [noise(size), noise(size)])
        #expect(server.requests.map(\.trailers) == [["X-Sum": "7"], ["X-Sum": "7"]])
    }

    @Test(arguments: Wire.allCases, [["X": "a\r\nY: b"], ["Content-Length": "1"], ["Host": "b"]] as [HeaderFields])
    func badTrailersFailTheRequestBeforeItIsWhole(wire: Wire, trailers: HeaderFields) async throws {
        let server = try TestServer.answering(wire)
        let request = try server.request(method: .post, body: .text("a").withTrailers { trailers })
        #expect(try await client.failure(of: request).code == .requestBodyFailed)
        #expect(server.requests.isEmpty)
    }

    @Test func trailersAreNeverLostOrSentAfterTheWrongLength() async throws {
        let server = try TestServer.answering()
        var request = try server.request(
            method: .post, body: .stream(chunks("ab"), length: 3).withTrailers { ["X": "y"] })
        #expect(try await client.failure(of: request).reason.contains("shorter"))
        request.headerFields["Content-Length"] = "3"
        #expect(try await client.failure(of: request).code == .invalidRequest)
    }

    @Test func collectingLeavesABodySendable() async throws {
        let (server, scratch) = (try TestServer.answering(), try Scratch())
        let bodies: [DirectRequest.Body] = [
            .text("abcd"), try .file(scratch.write("file", "abcd")), .replayableStream { chunks("ab", "cd") },
            .multipart([FormPart(name: "a", value: "abcd")]),
        ]
        for body in bodies {
            let bytes = try await body.collect(upTo: 1000)
            #expect(try await failure { try await body.collect(upTo: 3) }.code == .bodyTooLarge)
            _ = try await client.send(server.request(method: .post, body: body))
            #expect(server.requests.last?.body == bytes)
            #expect(bytes.text.contains("abcd"))
        }
    }

    @Test func aBodyThatCanBeReadOnceIsNotCollected() async throws {
        let (server, body) = (try TestServer.answering(), DirectRequest.Body.stream(chunks("ab")))
        #expect(try await failure { try await body.collect(upTo: 9) }.code == .requestBodyFailed)
        _ = try await client.send(server.request(method: .post, body: body))
        #expect(server.requests.map(\.body.text) == ["ab"])
    }

    @Test(arguments: [1, 3], [true, false]) func aStatedLengthHoldsInChunksToo(length: Int, isPart: Bool) async throws {
        func stream(length: Int?) -> DirectRequest.Body {
            .replayableStream(length: length) {
                AsyncStream<[UInt8]> {
                    $0.yield([1, 2])
                    $0.finish()
                }
            }
        }
        let server = try TestServer.answering()
        let parts = [FormPart(name: "a", body: stream(length: nil)), FormPart(name: "b", body: stream(length: length))]
        var request = try server.request(method: .post, body: isPart ? .multipart(parts) : stream(length: length))
        request.headerFields["Transfer-Encoding"] = "chunked"
        #expect(try await DirectClient.testing().failure(of: request).code == .requestBodyFailed)
    }
}

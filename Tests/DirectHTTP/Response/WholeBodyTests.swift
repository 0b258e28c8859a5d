import DirectHTTP
import Foundation
import Testing

/// A body is whole and means what its headers say, or reading it is an error.
@Suite(.takesTurns) struct WholeBodyTests {
    struct Inspecting: Interceptor {
        let inspect: @Sendable (InterceptedResponse) async throws -> InterceptedResponse

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            try await inspect(next(request))
        }
    }

    let client = DirectClient.testing()

    @Test func aBodyThatAnInterceptorHasBegunIsAnError() async throws {
        let server = try TestServer.answering()
        let peeking = Inspecting { response in
            _ = try await response.body.first { _ in true }
            return response
        }
        let client = DirectClient.testing { $0.interceptors = [peeking] }
        #expect(try await client.failure(of: server.request()).code == .bodyUnavailable)
        let scratch = try Scratch()
        let error = await #expect(throws: DirectError.self) {
            try await client.download(server.request(), to: scratch["f"])
        }
        #expect(error?.code == .bodyUnavailable)
        #expect(scratch.files.isEmpty)
    }

    @Test(arguments: [(true, true), (true, false), (false, false)])
    func aBodyHasOneReader(firstCollects: Bool, secondCollects: Bool)
        async throws
    {
        let server = try TestServer.answering()
        try await client.stream(server.request()) { _, body in
            func read(collecting: Bool) async throws -> [UInt8]? {
                collecting ? try await body.collect(upTo: 100) : try await body.first { _ in true }
            }
            let first = try await read(collecting: firstCollects)
            #expect(first == "ok".bytes)
            let error = await #expect(throws: DirectError.self) { try await read(collecting: secondCollects) }
            #expect(error?.code == .bodyUnavailable)
        }
    }

    @Test(arguments: Wire.allCases) func anInterceptorThatCollectsKeepsMetricsAndTrailers(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("data".bytes, to: request)
            try peer.finish(request, trailers: ["X-Sum": "7"])
            peer.waitForClose()
        }
        let collecting = Inspecting { InterceptedResponse(head: $0.head, body: try await $0.body.collect(upTo: 100)) }
        let response = try await DirectClient.testing { $0.interceptors = [collecting, collecting] }.send(
            server.request())
        #expect(response.text == "data")
        #expect(response.trailers["x-sum"] == "7")
        #expect(response.metrics.connection?.remote == server.listener.endpoint)
    }

    @Test func aPartIsNotDecoded() async throws {
        let part = Array(sampleJSON(records: 100).gzipped[10..<60])
        let server = try TestServer.answering { _ in
            Answer(status: 206, headers: ["Content-Encoding": "gzip"], body: part)
        }
        let response = try await client.send(server.request().with { $0.headerFields["Range"] = "bytes=10-59" })
        #expect(response.body == part)
        #expect(response.headerFields["content-encoding"] == "gzip")
    }

    @Test(arguments: Wire.allCases) func aDecodedResponseLosesTheHeadersOfItsCoding(wire: Wire) async throws {
        let coded = sampleJSON(records: 100).gzipped
        let server = try TestServer.answering(wire) { _ in Answer(headers: ["Content-Encoding": "gzip"], body: coded) }
        let response = try await client.send(server.request())
        #expect(response.headerFields["content-encoding"] == nil)
        #expect(response.headerFields["content-length"] == nil)
        #expect(response.metrics.contentEncoding == "gzip")
        #expect(response.metrics.encodedContentLength == coded.count)
        let shown = try await Program.dhttp.run([
            "-ik", "--compressed", "--ip", "127.0.0.1", server.url(), "-w", "%{stderr}%header{content-length}", "-s",
        ])
        #expect(shown.text.lowercased().contains("content-encoding: gzip"))
        #expect(shown.errors == "\(coded.count)")
    }

    @Test(
        arguments: [
            ("text/plain; charset=GBK", [0xD6, 0xD0, 0xCE, 0xC4], "中文"),
            ("text/html;CHARSET=\"iso-8859-1\"", [0xE9], "é"),
            ("text/plain; charset=GBK", [0x61, 0xD6], "a\u{FFFD}"), ("text/plain", [0xC3, 0xA9], "é"),
            ("text/plain; charset=nonsense", [0xC3, 0xA9], "é"), ("text/plain; x=\"charset=GBK\"", [0xC3, 0xA9], "é"),
        ] as [(String, [UInt8], String)])
    func textIsReadInTheDeclaredCharset(type: String, bytes: [UInt8], text: String) async throws {
        let server = try TestServer.answering { _ in Answer(headers: ["Content-Type": type], body: bytes) }
        #expect(try await client.send(server.request()).text == text)
    }

    @Test func anUnconfirmedCloseEndsOnlyABodyWhoseCodingProvesIt() async throws {
        let coded = sampleJSON(records: 100).gzipped
        let bodies = ["/plain": "part".bytes, "/whole": coded, "/cut": coded.dropLast(4), "/empty": []]
        let server = try TestServer { peer in
            let target = try peer.readRequest().target
            let coding = target == "/plain" ? "" : "Content-Encoding: gzip\r\n"
            try peer.write("HTTP/1.1 200 OK\r\n\(coding)\r\n".bytes + bodies[target, default: []])
        }
        #expect(try await client.send(server.request("/whole")).body == sampleJSON(records: 100))
        #expect(try await client.failure(of: server.request("/plain")).code == .truncatedResponse)
        #expect(try await client.failure(of: server.request("/empty")).code == .truncatedResponse)
        #expect(try await client.failure(of: server.request("/cut")).code == .decodingFailed)
        let undecoded = try server.request("/whole").with { $0.options.decodesContent = false }
        #expect(try await client.failure(of: undecoded).code == .truncatedResponse)
        let lenient = try server.request("/plain").with { $0.options.requiresCloseNotify = false }
        #expect(try await client.send(lenient).text == "part")
    }
}

import DirectHTTP
import Testing

/// Messages are framed by hand, and the server is grpcio's.
@Suite(.takesTurns, .needsPython) struct GRPCTests {
    static let script = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import grpc

        def shout(message, context):
            if not message:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "empty")
            return message.upper()

        handlers = {
            "One": grpc.unary_unary_rpc_method_handler(shout),
            "Each": grpc.stream_stream_rpc_method_handler(lambda messages, _: (m.upper() for m in messages)),
        }
        server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("Shout", handlers)])
        keys = [tuple(open(path, "rb").read() for path in sys.argv[2:])]
        server.add_secure_port(f"127.0.0.1:{sys.argv[1]}", grpc.ssl_server_credentials(keys))
        server.start()
        server.wait_for_termination()
        """

    func framed(_ text: String) -> [UInt8] { [0] + Frame.word(text.utf8.count) + text.bytes }

    @Test func aUnaryAndATwoWayCallWork() async throws {
        let server = try await Daemon(Program.python) { scratch, port in
            let certificate = TestCertificate.server
            return [
                "-c", Self.script, "\(port)", try scratch.write("key", certificate.keyPEM),
                try scratch.write("pem", certificate.pem),
            ]
        }
        func call(_ method: String, _ body: DirectRequest.Body) throws -> DirectRequest {
            try server.request("/Shout/\(method)", over: .http2).with {
                ($0.method, $0.body, $0.headerFields) = (
                    .post, body, ["Content-Type": "application/grpc", "TE": "trailers"]
                )
            }
        }
        let client = DirectClient.testing()
        let unary = try await client.send(call("One", .bytes(framed("hello"))))
        #expect(unary.body == framed("HELLO"))
        #expect(unary.trailers["grpc-status"] == "0")
        #expect(try await client.send(call("One", .bytes(framed("")))).headerFields["grpc-status"] == "3")

        // Each message is sent only when the last has been answered.
        let (messages, sender) = AsyncStream<[UInt8]>.makeStream()
        sender.yield(framed("0a"))
        let response = try await client.open(call("Each", .stream(messages)))
        var (received, count) = ([UInt8](), 0)
        for try await chunk in response.body {
            received += chunk
            guard received == framed("\(count)A") else { continue }
            (received, count) = ([], count + 1)
            if count < 5 { sender.yield(framed("\(count)a")) } else { sender.finish() }
        }
        #expect(count == 5)
        #expect(response.body.trailers["grpc-status"] == "0")
    }
}

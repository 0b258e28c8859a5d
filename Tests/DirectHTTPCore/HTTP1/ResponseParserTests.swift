import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct ResponseParserTests {
    struct Outcome: Equatable {
        var interim: [Int] = []
        var head: IncomingHead?
        var body: [UInt8] = []
        var trailers: HeaderFields?
        var surplus = 0
        var keepsAlive = false
        var failure: DirectError.Code?
    }

    /// Parses at every split, insists that they agree, and closes the connection at the end.
    func parse(_ bytes: [UInt8], answeringHead: Bool = false, limits: ResponseLimits = ResponseLimits()) -> Outcome {
        let outcomes = bytes.everySplit.map { pieces in
            var (parser, outcome) = (ResponseParser(answeringHead: answeringHead, limits: limits), Outcome())
            do {
                for piece in pieces {
                    try piece.withUnsafeBytes { piece in
                        var input = piece
                        while let event = try parser.next(from: &input) {
                            switch event {
                            case .interim(let status): outcome.interim.append(status)
                            case .head(let head): outcome.head = head
                            case .body(let data): outcome.body += data
                            case .end(let trailers): outcome.trailers = trailers
                            }
                        }
                        outcome.surplus += input.count
                    }
                }
                try parser.finish()
                outcome.keepsAlive = parser.keepsAlive
            } catch {
                outcome.failure = (error as? DirectError)?.code
            }
            return outcome
        }
        #expect(outcomes.allSatisfy { $0 == outcomes[0] })
        return outcomes[0]
    }

    @Test func aCountedBodyEndsAtItsLength() {
        let outcome = parse("HTTP/1.1 200 All Good\r\nContent-Length: 5\r\nX-A:  b \r\n\r\nhelloEXTRA".bytes)
        #expect(outcome.head?.status.reasonPhrase == "All Good")
        #expect(outcome.head?.headers["x-a"] == "b")
        #expect(outcome.body.text == "hello")
        #expect(outcome.surplus == 5)
        #expect(outcome.keepsAlive)
        #expect(outcome.failure == nil)
    }

    @Test func chunksLoseTheirExtensionsAndKeepTheirTrailers() {
        let outcome = parse(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n3;a=\"b\"\r\nabc\r\n00A \r\n0123456789\n0\r\nX-Sum: 1\r\n\r\n"
                .bytes)
        #expect(outcome.body.text == "abc0123456789")
        #expect(outcome.trailers == ["X-Sum": "1"])
        #expect(outcome.keepsAlive)
    }

    @Test func aBodyWithoutFramingRunsToTheClose() {
        let outcome = parse("HTTP/1.1 200 OK\r\n\r\nall of it".bytes)
        #expect(outcome.body.text == "all of it")
        #expect(outcome.failure == nil)
        #expect(!outcome.keepsAlive)
    }

    @Test func whatRealServersSendIsAccepted() {
        let outcome = parse(
            "\r\nHTTP/1.1 200\nA: one\n  two\r\n\tthree\nB : x\nEmpty:\nContent-Length: 0, 0\nC: caf".bytes + [0xE9]
                + "\n\n".bytes)
        #expect(outcome.failure == nil)
        #expect(outcome.head?.headers["a"] == "one two three")
        #expect(outcome.head?.headers["b"] == "x")
        #expect(outcome.head?.headers["empty"] == "")
        #expect(outcome.head?.headers["c"] == "caf\u{FFFD}")
        #expect(outcome.head?.headers.last?.bytes.last == 0xE9)
    }

    @Test func interimResponsesKeepTheirFieldsToThemselves() {
        let outcome = parse(
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 204 None\r\n\r\n".bytes)
        #expect(outcome.interim == [100, 103])
        #expect(outcome.head?.status == 204)
        #expect(outcome.head?.headers.isEmpty == true)
    }

    @Test(arguments: [(200, true, true), (304, false, true), (204, false, false)])
    func someResponsesHaveNoBodyWhateverTheySay(status: Int, answeringHead: Bool, keepsAlive: Bool) {
        let outcome = parse("HTTP/1.1 \(status) X\r\nContent-Length: 9\r\n\r\n".bytes, answeringHead: answeringHead)
        #expect(outcome.trailers != nil)
        #expect(outcome.failure == nil)
        #expect(outcome.keepsAlive == keepsAlive)
    }

    @Test(arguments: [("1.1", "x, Close", false), ("1.0", "", false), ("1.0", "Keep-Alive", true), ("1.1", "", true)])
    func persistenceFollowsTheVersionAndConnection(version: String, connection: String, keepsAlive: Bool) {
        #expect(
            parse("HTTP/\(version) 200 X\r\nConnection: \(connection)\r\nContent-Length: 0\r\n\r\n".bytes).keepsAlive
                == keepsAlive)
    }

    @Test(arguments: [
        "Content-Length: 1\r\nContent-Length: 2", "Content-Length: +1", "Content-Length: -1", "Content-Length:",
        "Content-Length: 1 1",
        "Content-Length: 99999999999999999999", "Content-Length : 1",
        "Content-Length: 1, 2\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding:",
        "Transfer-Encoding\t: chunked", "No colon", ":Content-Length: 1", " Leading: fold", "Content Length: 1",
        "Transfer\u{B}-Encoding: chunked", "A b: c\r\n Content-Length: 1", "A: b\rc", "A: b\0c",
    ])
    func ambiguousOrBrokenHeadsAreRefused(lines: String) {
        #expect(parse("HTTP/1.1 200 OK\r\n\(lines)\r\n\r\nx".bytes).failure == .invalidResponse)
    }

    @Test(arguments: [
        "SSH-2.0-x", "HTTP/2 200\r\n\r\n", "HTTP/1.1 20\r\n\r\n", "HTTP/1.1 2000\r\n\r\n", "HTTP/1.1200 OK\r\n\r\n",
        "HTTP/1.1 099 X\r\n\r\n", "HTTP/1.1 101 X\r\n\r\n", "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    ])
    func otherProtocolsAreRefused(text: String) { #expect(parse(text.bytes).failure == .invalidResponse) }

    @Test(arguments: ["\r\n", "x\r\n", "-1\r\n", "0x1\r\n", "1 1\r\n", "1\rx", "1\r\nab\r\n", "8000000000000000\r\n"])
    func brokenChunksAreRefused(chunks: String) {
        #expect(
            parse("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\(chunks)".bytes).failure == .invalidResponse)
    }

    @Test(arguments: ["Content-Length: 3\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nA: b\r\n\r\n"])
    func noPrefixOfAFramedResponseIsASuccess(rest: String) {
        let whole = "HTTP/1.1 200 OK\r\n\(rest)".bytes
        for length in 0..<whole.count {
            #expect(parse(Array(whole[..<length])).failure == (length == 0 ? .emptyReply : .truncatedResponse))
        }
    }

    @Test func eachLimitHoldsExactly() {
        let head = "HTTP/1.1 200 OK\r\nA: b\r\nTransfer-Encoding: chunked\r\n\r\n"
        let response = ("HTTP/1.1 100 A\n\nHTTP/1.1 100 B\n\n" + head + "0;ext\r\n\r\n").bytes
        let cases: [(WritableKeyPath<ResponseLimits, Int>, Int, DirectError.Code)] = [
            (\.headBytes, head.utf8.count, .headTooLarge), (\.headers, 2, .headTooLarge),
            (\.interimResponses, 2, .invalidResponse),
            (\.chunkLineBytes, 7, .invalidResponse),
        ]
        for (limit, needed, code) in cases {
            var limits = ResponseLimits()
            limits[keyPath: limit] = needed
            #expect(parse(response, limits: limits).failure == nil)
            limits[keyPath: limit] = needed - 1
            #expect(parse(response, limits: limits).failure == code)
        }
    }

    @Test(arguments: 0..<4) func damagedResponsesParseAlikeAtEverySplit(seed: Int) {
        var generator = SeededGenerator(seed: seed)
        let failures = (0..<25).count { _ in
            var bytes =
                "HTTP/1.1 200 OK\r\nA: b\r\n c\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: v\r\n\r\n"
                .bytes
            bytes[Int.random(in: bytes.indices, using: &generator)] = "\r\n\0 :;0a".bytes.randomElement(
                using: &generator)!
            return parse(bytes).failure != nil
        }
        #expect((1..<25).contains(failures))
    }

    @Test func tokenCharactersAreThoseOfTheRFC() {
        let expected = Set("!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ".utf8)
        #expect(Set((0...255).filter { (byte: UInt8) in byte.isToken }) == expected)
    }
}

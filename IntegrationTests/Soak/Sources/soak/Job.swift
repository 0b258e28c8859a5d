import Dice
import DirectHTTP
import Glibc

/// One request, and the only response that is right for it. The locations are in nginx.conf.
struct Job: Sendable {
    enum Kind: String, CaseIterable {
        case small = "small GET"
        case head = "HEAD"
        case range = "range of up to 1 MiB"
        case storedGzip = "stored gzip"
        case post = "small POST"
        case liveGzip = "POST echoed in gzip"
        case upload = "upload of up to 256 KiB"
        case streamedUpload = "streamed upload"

        fileprivate static let mix: [Kind] = [
            (small, 78), (head, 2), (range, 4), (storedGzip, 1), (post, 12), (liveGzip, 1), (upload, 1),
            (streamedUpload, 1),
        ].flatMap { Array(repeating: $0, count: $1) }
    }

    struct Unavailable: Error {}

    let id: String
    let kind: Kind
    var request: DirectRequest
    let expectedBody: ArraySlice<UInt8>

    init(number: Int, base: String, pattern: [UInt8], dice: inout Dice) throws {
        func cut(_ count: Int) -> ArraySlice<UInt8> { pattern[dice.roll(0...pattern.count - count)...].prefix(count) }
        let id = String(number)
        func make(_ method: RequestMethod, _ path: String) throws -> DirectRequest {
            try DirectRequest(method: method, url: base + path, headerFields: ["X-Id": id])
        }
        self.id = id
        kind = dice.pick(Kind.mix)
        switch kind {
        case .small:
            request = try make(.get, "/id?" + id)
            expectedBody = ArraySlice("\(id) \(id)".utf8)
        case .head:
            request = try make(.head, "/pattern")
            expectedBody = []
        case .range:
            let count = dice.size(bits: 20)
            request = try make(.get, "/pattern")
            expectedBody = cut(count)
            request.headerFields["Range"] = "bytes=\(expectedBody.startIndex)-\(expectedBody.endIndex - 1)"
        case .storedGzip:
            let piece = dice.roll(1...16)
            request = try make(.get, "/piece-\(piece)")
            expectedBody = pattern[(piece << 16)...].prefix(piece << 13)
        case .post, .liveGzip, .upload, .streamedUpload:
            let count = dice.size(bits: kind == .post ? 9 : kind == .liveGzip ? 14 : 18)
            expectedBody = ArraySlice(id.utf8) + cut(count)
            request = try make(.post, kind == .liveGzip ? "/echo?gzip" : "/echo")
            request.body = kind == .streamedUpload ? Self.stream(expectedBody, dice: &dice) : .bytes(expectedBody)
            if kind == .upload, dice.oneIn(4) { request.headerFields["Expect"] = "100-continue" }
        }
    }

    private static func stream(_ bytes: ArraySlice<UInt8>, dice: inout Dice) -> DirectRequest.Body {
        let step = bytes.count / dice.roll(1...8) + 1
        let length = dice.oneIn(2) ? bytes.count : nil
        let chunks: @Sendable () -> AsyncStream<ArraySlice<UInt8>> = {
            AsyncStream { continuation in
                for start in stride(from: 0, to: bytes.count, by: step) {
                    continuation.yield(bytes.dropFirst(start).prefix(step))
                }
                continuation.finish()
            }
        }
        return dice.oneIn(2) ? .stream(chunks(), length: length) : .replayableStream(length: length, chunks)
    }

    func check(_ head: ResponseHead, _ metrics: RequestMetrics) throws {
        guard head.headerFields["x-id"] == id else { wrong("the head of \(head.headerFields["x-id"] ?? "nobody")") }
        guard head.status.code != 503 else { throw Unavailable() }
        guard head.status.code == (kind == .range ? 206 : 200) else { wrong("the status \(head.status)") }
        guard (metrics.contentEncoding != nil) == (kind == .storedGzip || kind == .liveGzip) else {
            wrong("another coding")
        }
    }

    /// Each chunk is compared as it comes, so the start of a body that later fails must be right as well.
    func check(_ chunk: [UInt8], at offset: Int) {
        guard expectedBody.dropFirst(offset).prefix(chunk.count).hasSameBytes(as: chunk) else {
            wrong("wrong bytes among the \(chunk.count) from \(offset)")
        }
    }

    func check(length: Int) {
        guard length == expectedBody.count else { wrong("\(length) bytes of \(expectedBody.count) as a success") }
    }

    func wrong(_ what: String) -> Never { fail("request \(id) (\(kind.rawValue), \(request.url)) got \(what)") }
}

extension ArraySlice<UInt8> {
    /// `==` takes a byte at a time, and would cost more than the request.
    fileprivate func hasSameBytes(as other: [UInt8]) -> Bool {
        count == other.count && (isEmpty || withUnsafeBytes { memcmp($0.baseAddress!, other, count) == 0 })
    }
}

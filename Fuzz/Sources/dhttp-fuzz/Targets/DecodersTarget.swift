@testable import DirectHTTP
@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: 0, a `Content-Encoding` and a coded body; 1, the same with an effort and a plain body, which is encoded and
/// then damaged; or 2 and a raw deflate stream for both gzip decoders.
///
/// The C libraries are not instrumented, so it is the last two that get far into them.
enum DecodersTarget: FuzzTarget {
    private enum Outcome: Equatable {
        case whole([UInt8])
        case refused
        /// More work than one input may take.
        case endless
    }

    private static let largestBody = 40 << 10
    /// Shared, so that a state which is not reset properly shows.
    private static let pool = DecoderPool()

    static func run(_ input: inout Input) {
        let mode = input.choice([0, 1, 2])
        guard mode != 2 else { return compareInflaters(on: input.rest()) }
        let head = IncomingHead(version: .http11, status: 200, headers: ["Content-Encoding": input.text()])
        guard let header = ContentCoding.applied(to: head),
            let codings = attempt({ try ContentCoding.stack(of: header, limit: 3) }).value
        else { return }
        require((1...3).contains(codings.count), "only real codings are undone, and a limited number")
        guard mode == 1 else { return check(input.rest(), codings: codings, header: header) }

        let effort = input.choice([0, 1, 2, 3] as [Int32])
        let repeats = input.choice([1, 2, 40])
        let body = Array(repeatElement(input.rest(), count: repeats).joined().prefix(largestBody))
        var coded = codings.reversed().reduce(body) { $1.encode($0, effort: effort) }
        require(decode(coded.cut(atMost: 8 + coded.count / 4), codings) == .whole(body), "decoding undoes encoding")
        require(decode([Array(coded.prefix(coded.shorterCount))], codings) == .refused, "a cut body is no success")
        if codings.first == .gzip {
            require(decode([coded, "\r\n".bytes], codings) == .whole(body), "a short tail is ignored")
            require(decode([coded + [0x1F]], codings) == .refused, "the start of another member is no tail")
            require(decode([coded + [UInt8](repeating: 0, count: 1025)], codings) == .refused, "a tail is limited")
        }
        coded[coded.shorterCount] ^= 1 << UInt8(body.count % 8)
        check(coded, codings: codings, header: header)
    }

    private static func check(_ coded: [UInt8], codings: [ContentCoding], header: String) {
        let outcome = decode([coded], codings)
        for pieces in coded.count < 256 ? coded.splits : [coded.cut(atMost: 512)] {
            let split = decode(pieces, codings)
            require(split == outcome || [split, outcome].contains(.endless), "the split does not matter")
        }
        if codings == [.gzip] { compareInflaters(onGzip: coded) }
        guard !coded.isEmpty else { return }

        let limit = 1000
        let collected = collect(coded, header: header, upTo: limit)
        require(collected?.count ?? 0 <= limit, "a collected body keeps to its limit")
        if let collected, outcome != .endless { require(outcome == .whole(collected), "collecting decodes the same") }
    }

    private static func decode(_ pieces: [[UInt8]], _ codings: [ContentCoding]) -> Outcome {
        let stack = DecoderStack(codings, windowLimit: 1 << 20, pool: pool)
        let output = UnsafeMutableRawBufferPointer.allocate(byteCount: pieces.count > 1 ? 333 : 4096, alignment: 1)
        defer { output.deallocate() }
        var body: [UInt8] = []
        let outcome = attempt { () -> Outcome in
            for piece in pieces {
                stack.feed(piece)
                while case .produced(let count) = try stack.step(into: output) {
                    body.append(bytes: UnsafeRawBufferPointer(rebasing: output[..<count]))
                    guard body.count <= largestBody, stack.totalInput <= 16 * largestBody else { return .endless }
                }
            }
            try stack.finish()
            return .whole(body)
        }
        require(outcome.refusal?.code ?? .decodingFailed == .decodingFailed, "a failure is the coding's")
        return outcome.value ?? .refused
    }

    private static func collect(_ coded: [UInt8], header: String, upTo limit: Int) -> [UInt8]? {
        var options = RequestOptions()
        options.maxZstdWindowBytes = 1 << 20
        let settings = Settings(client: CopyOnWrite(options))
        let decoder = BodyDecoder(header, settings: settings, pool: pool)
        let body = StreamedBody(
            ResponseBody(LocalBody(coded), length: coded.count, from: PoolRig.url, decoder: decoder))
        return waitFor { done in Task.detached { done(try? await body.collect(upTo: limit)) } }
    }

    // MARK: ISA-L and zlib

    /// The fuzzer would never guess a checksum, so the stream gets the one that suits each decoder's reading of it.
    private static func compareInflaters(on stream: [UInt8]) {
        let member = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3] + stream
        for body in Set([inflate(member, with: ISALGzip()).body, inflate(member, with: ZlibGzip()).body]) {
            let trailer = [Int(CRC32(of: body).value), body.count].flatMap {
                [UInt8](bigEndian: $0, width: 4).reversed()
            }
            compareInflaters(onGzip: member + trailer)
        }
    }

    private static func compareInflaters(onGzip coded: [UInt8]) {
        let isal = inflate(coded, with: ISALGzip())
        let zlib = inflate(coded, with: ZlibGzip())
        if let whole = pool.gunzip(coded, upTo: largestBody) {
            require(isal.isWhole && isal.body == whole, "one step produces what streaming does")
        }
        // ISA-L tolerates a Huffman code with unused values, of which zlib says "invalid distances set" or the like.
        guard !zlib.problem.hasSuffix(" set") else { return }
        require(isal.isWhole == zlib.isWhole, "ISA-L and zlib accept the same: \(isal.problem) \(zlib.problem)")
        require(!isal.isWhole || isal.body == zlib.body, "ISA-L and zlib produce the same")
    }

    private static func inflate(_ coded: [UInt8], with decompressor: some Decompressor)
        -> (body: [UInt8], isWhole: Bool, problem: String)
    {
        let output = UnsafeMutableRawBufferPointer.allocate(byteCount: 4096, alignment: 1)
        defer { output.deallocate() }
        var body: [UInt8] = []
        decompressor.reset(windowLimit: 0)
        let outcome = attempt {
            try coded.withExactBuffer { input in
                while body.count <= largestBody {
                    let unread = input.count
                    let count = try decompressor.decode(&input, into: output)
                    body.append(bytes: UnsafeRawBufferPointer(rebasing: output[..<count]))
                    if count == 0, input.count == unread { return decompressor.isAtEnd && input.isEmpty }
                }
                return false
            }
        }
        return (body, outcome.value == true, outcome.refusal?.reason ?? "")
    }
}

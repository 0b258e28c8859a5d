import DirectHTTP
import Testing

@Suite(.takesTurns) struct DecoderTests {
    let text = sampleJSON(records: 12)
    let pool = DecoderPool()

    func decode(_ pieces: [[UInt8]], _ codings: String, room: Int = 64, windowLimit: Int = 8 << 20) throws -> [UInt8] {
        let stack = DecoderStack(
            try ContentCoding.stack(of: codings, limit: 5), windowLimit: windowLimit, pool: pool)
        var (output, buffer) = ([UInt8](), [UInt8](repeating: 0, count: room))
        for piece in pieces {
            stack.feed(piece)
            while case .produced(let count) = try buffer.withUnsafeMutableBytes({ try stack.step(into: $0) }) {
                output += buffer[..<count]
            }
        }
        try stack.finish()
        return output
    }

    /// Decodes at every split, and fails for every cut and for more than a short tail.
    func check(_ encoded: [UInt8], _ codings: String, is expected: [UInt8], wholeAt boundaries: Set<Int> = []) throws {
        for pieces in encoded.everySplit { #expect(try decode(pieces, codings) == expected) }
        #expect(try decode([encoded], codings, room: 1) == expected)
        for length in 1..<encoded.count where !boundaries.contains(length) {
            expectError(.decodingFailed, "cut at \(length)") { try decode([Array(encoded[..<length])], codings) }
        }
        expectError(.decodingFailed) { try decode([encoded + String(repeating: "junk", count: 257).bytes], codings) }
    }

    @Test func gzip() throws { try check(text.gzipped, "X-GZIP", is: text) }

    @Test func gzipOfManyMembers() throws {
        let (first, empty) = (text.gzipped, [UInt8]().gzipped)
        try check(
            first + empty + "end".bytes.gzipped, "gzip", is: text + "end".bytes,
            wholeAt: [first.count, first.count + empty.count])
    }

    @Test func gzipWithANameACommentAndExtraFields() throws {
        var encoded = text.gzipped
        encoded[3] = 0x1C
        encoded.insert(contentsOf: [3, 0, 1, 2, 3] + "name\0comment\0".bytes, at: 10)
        try check(encoded, "gzip", is: text)
    }

    @Test(arguments: [Int32(15), -15]) func deflateWrappedOrRaw(windowBits: Int32) throws {
        try check(text.deflated(windowBits: windowBits), "deflate", is: text)
        try check([UInt8]().deflated(windowBits: windowBits), "deflate", is: [])
    }

    @Test func rawDeflateWithAChecksum() throws {
        let encoded = Array(text.deflated(windowBits: 15).dropFirst(2))
        try check(encoded, "deflate", is: text, wholeAt: Set(encoded.count - 4..<encoded.count))
    }

    @Test func stackedCodingsAreUndoneLastFirst() throws {
        try check(text.deflated(windowBits: 15).gzipped, "deflate, identity, gzip", is: text)
        #expect(
            #expect(throws: DirectError.self) { try decode([], "gzip,gzip,gzip,gzip,gzip,gzip") }?.description.contains(
                "maxContentCodings") == true)
    }

    @Test func noChangedByteOfGzipGoesUnnoticed() {
        let encoded = text.gzipped
        for index in 10..<encoded.count {
            var damaged = encoded
            damaged[index] ^= 0x01
            // A few bits of a deflate stream are padding.
            #expect((try? decode([damaged], "gzip")) ?? text == text)
        }
        expectError(.decodingFailed) { try decode([encoded.dropLast() + [9]], "gzip") }
    }

    @Test func aLargeBodyPassesThroughSmallBuffers() throws {
        let large = sampleJSON(records: 20_000) + noise(100_000)
        let encoded = large.gzipped.gzipped
        let pieces = stride(from: 0, to: encoded.count, by: 1000).map { Array(encoded[$0...].prefix(1000)) }
        #expect(try decode(pieces, "gzip, gzip", room: 4096).isSame(as: large))
    }

    #if Brotli
        @Test(.needs("brotli")) func brotli() async throws {
            try check(try await Program("brotli").run(["-c"], input: text).output, "br", is: text)
        }
    #else
        @Test func aCodingWithoutItsTraitIsNotOfferedAndSaysWhy() {
            #expect(!ContentCoding.advertised.contains("br"))
            #expect(
                #expect(throws: DirectError.self) { try decode([], "br") }?.description.contains("Brotli trait") == true
            )
        }
    #endif

    #if Zstd
        @Test(.needs("zstd")) func zstdOfManyFrames() async throws {
            let frame = try await Program("zstd").run(["-c"], input: text).output
            try check(frame + frame, "zstd", is: text + text, wholeAt: [frame.count])
        }

        @Test func aZstdFrameOfAFormatThatEscapesTheWindowLimitIsRefused() throws {
            let withWindowOf128MiB: [UInt8] = [0x27, 0xB5, 0x2F, 0xFD, 0, 17 << 3, 0x40, 0, 1, 0x78, 0xC0, 0, 0]
            let skippable: [UInt8] = [0x5A, 0x2A, 0x4D, 0x18, 1, 0, 0, 0, 0x27]
            #expect(try decode([skippable + Zeros.zstd(mebibytes: 0)], "zstd").isEmpty)
            for pieces in [[withWindowOf128MiB]] + (skippable + withWindowOf128MiB).everySplit {
                expectError(.decodingFailed) { try decode(pieces, "zstd") }
            }
        }

        @Test(.needs("zstd")) func aZstdWindowOverTheLimitIsRefused() async throws {
            let large = noise(300_000)
            let frame = try await Program("zstd").run(["-c", "--zstd=wlog=24"], input: large).output
            #expect(try decode([frame], "zstd", room: 4096, windowLimit: 16 << 20).isSame(as: large))
            #expect(
                #expect(throws: DirectError.self) { try decode([frame], "zstd") }?.description.contains(
                    "maxZstdWindowBytes") == true)
        }
    #endif
}

@testable import DirectHTTPCore

/// Input: whether the limits are tight, then bytes that are read as a chunked body and also written as one.
enum ChunksTarget: FuzzTarget {
    private struct Decoded: Equatable {
        var body: [UInt8] = []
        var consumed = 0
        var isWhole = false
    }

    static func run(_ input: inout Input) {
        let limits = input.choice([ResponseLimits(), .tight])
        let bytes = input.rest()
        let outcome = decode([bytes], limits: limits)
        for pieces in bytes.splits {
            requireEqual(decode(pieces, limits: limits), outcome, "the split does not matter")
        }
        if let decoded = outcome.value, decoded.isWhole {
            require(decoded.body.count + 2 <= decoded.consumed, "a body is shorter than its chunks")
            let cut = decode([Array(bytes.prefix(decoded.consumed - 1))], limits: limits)
            require(cut.value?.isWhole == false, "a cut body waits for more")
        }

        let output = OutputBuffer(capacity: 1)
        for piece in [[]] + bytes.cut(atMost: 300) {
            piece.withUnsafeBytes { RequestWriter.writeChunk($0, to: output) }
        }
        RequestWriter.writeLastChunk(to: output)
        requireEqual(
            decode([Array(output.bytes)], limits: limits),
            .success(Decoded(body: bytes, consumed: output.count - 2, isWhole: true)), "decoding undoes encoding")
    }

    private static func decode(_ pieces: [[UInt8]], limits: ResponseLimits) -> Result<Decoded, Refusal> {
        attempt {
            var decoder = ChunkDecoder()
            var decoded = Decoded()
            for piece in pieces where !decoded.isWhole {
                try piece.withExactBuffer { input in
                    while !decoded.isWhole, let output = try decoder.next(from: &input, limits: limits) {
                        if case .data(let data) = output { decoded.body += data } else { decoded.isWhole = true }
                    }
                    decoded.consumed += piece.count - input.count
                }
            }
            return decoded
        }
    }
}

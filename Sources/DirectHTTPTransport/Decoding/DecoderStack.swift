import DirectHTTPCore

/// Undoes stacked codings on demand. Memory stays flat whatever the ratio, and each `step` does bounded work, so
/// that its caller can notice cancellation even in a stream that decodes to nothing.
package final class DecoderStack {
    package enum Step: Equatable {
        /// Possibly zero, if only an inner layer advanced.
        case produced(Int)
        case needsInput
    }

    private struct Layer {
        let coding: ContentCoding
        let decompressor: any Decompressor
        var input: ArraySlice<UInt8> = []
        var bytesFed = 0
        /// False once it has been seen to hold nothing back.
        var mayHaveOutput = false
        var ignoredCount = 0
    }

    private static let innerBufferSize = 32 << 10
    private static let maxIgnored = 1 << 10

    private var layers: [Layer]
    private let pool: DecoderPool

    package init(_ codings: [ContentCoding], windowLimit: Int, pool: DecoderPool) {
        self.pool = pool
        layers = codings.map { Layer(coding: $0, decompressor: pool.take($0)) }
        for layer in layers { layer.decompressor.reset(windowLimit: windowLimit) }
    }

    deinit {
        for layer in layers { pool.put(layer.decompressor, for: layer.coding) }
    }

    /// The most that any one layer has been fed.
    package var largestInput: Int { layers.reduce(0) { max($0, $1.bytesFed) } }

    package var totalInput: Int { layers.reduce(0) { $0 + $1.bytesFed } }

    /// The bytes after the end of a complete stream.
    package var ignoredCount: Int { layers.reduce(0) { $0 + $1.ignoredCount } }

    /// Only after `needsInput`.
    package func feed(_ bytes: [UInt8]) { feed(bytes, to: 0) }

    package func step(into output: UnsafeMutableRawBufferPointer) throws(DirectError) -> Step {
        guard let index = layers.lastIndex(where: { !$0.input.isEmpty || $0.mayHaveOutput }) else { return .needsInput }
        guard index < layers.count - 1 else { return .produced(try run(index, into: output)) }
        var bytes = [UInt8](repeating: 0, count: Self.innerBufferSize)
        let count = try bytes.withUnsafeMutableBufferPointer { buffer throws(DirectError) in
            try run(index, into: UnsafeMutableRawBufferPointer(buffer))
        }
        bytes.removeLast(bytes.count - count)
        feed(bytes, to: index + 1)
        return .produced(0)
    }

    /// The input is over. Throws if a stream is unfinished.
    package func finish() throws(DirectError) {
        guard let cut = layers.first(where: { !$0.decompressor.isAtEnd }) else { return }
        throw DirectError(.decodingFailed, "the body's \(cut.coding.rawValue) stream is cut short")
    }

    private func feed(_ bytes: [UInt8], to index: Int) {
        layers[index].input = bytes[...]
        layers[index].bytesFed += bytes.count
    }

    private func run(_ index: Int, into output: UnsafeMutableRawBufferPointer) throws(DirectError) -> Int {
        let layer = layers[index]
        if let first = layer.input.first, layer.ignoredCount > 0 || layer.decompressor.isPastEnd(at: first) {
            layers[index].ignoredCount += layer.input.count
            layers[index].input = []
            guard layers[index].ignoredCount > Self.maxIgnored else { return 0 }
            throw .corrupt(layer.coding.rawValue, "more than \(Self.maxIgnored) bytes follow its end")
        }
        let (produced, unread) = try layer.input.withUnsafeBufferPointer { input throws(DirectError) in
            var input = UnsafeRawBufferPointer(input)
            return (try layer.decompressor.decode(&input, into: output), input.count)
        }
        guard produced > 0 || unread < layer.input.count || unread == 0 else {
            throw .corrupt(layer.coding.rawValue, "the decoder cannot go on")
        }
        layers[index].input = unread == 0 ? [] : layer.input.suffix(unread)
        layers[index].mayHaveOutput = produced > 0
        return produced
    }
}

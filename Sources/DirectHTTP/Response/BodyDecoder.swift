/// Undoes a body's content codings, as far as its reader asks. Only compressed bytes ever wait.
struct BodyDecoder {
    private static let chunkSizes = 4 << 10...128 << 10
    /// Stacked codings can turn a few bytes into terabytes that the last one decodes to nothing.
    private static let maxInputWithoutOutput = 4 << 20
    /// A body that has arrived can be read after its deadline. One that decodes to more than this could take for ever.
    private static let maxWorkAfterDeadline = 64 << 20
    /// About what text and JSON shrink by.
    static let usualRatio = 8

    /// The value of `Content-Encoding`.
    let codings: String
    private let maxCodings: Int
    private let maxWindow: Int
    private let pool: DecoderPool
    /// Made at the first byte: a response without any has an empty body, whatever its headers say.
    private var stack: DecoderStack?
    private var chunkSize = 0
    private var largestFeed = 0
    private var inputAtLastOutput = 0
    private var output = 0

    init(_ codings: String, settings: Settings, pool: DecoderPool) {
        self.codings = codings
        maxCodings = settings.maxContentCodings
        maxWindow = settings.maxZstdWindowBytes
        self.pool = pool
    }

    var isBegun: Bool { stack != nil }

    /// Decodes a whole body in one step if it can. Otherwise the body has been fed.
    mutating func decode(whole coded: [UInt8], upTo limit: Int) throws(DirectError) -> [UInt8]? {
        if codings == "gzip", maxCodings > 0, let body = pool.gunzip(coded, upTo: limit) { return body }
        if !coded.isEmpty { try feed(coded) }
        return nil
    }

    mutating func feed(_ bytes: [UInt8]) throws(DirectError) {
        if stack == nil {
            stack = DecoderStack(
                try ContentCoding.stack(of: codings, limit: maxCodings), windowLimit: maxWindow, pool: pool)
        }
        stack?.feed(bytes)
        largestFeed = max(largestFeed, bytes.count)
        chunkSize = max(chunkSize, (bytes.count * Self.usualRatio).clamped(to: Self.chunkSizes))
    }

    /// Nil if more input is needed. `limit` is that of a body that is being collected.
    mutating func next(collectingUpTo limit: Int?, isLate: () -> Bool) throws -> [UInt8]? {
        while true {
            guard !Task.isCancelled else { throw DirectError.cancelled }
            guard let stack, let chunk = try step(stack) else { return nil }
            output += chunk.count
            if output + stack.totalInput > Self.maxWorkAfterDeadline, isLate() { throw DirectError.deadlinePassed }
            guard chunk.isEmpty else {
                inputAtLastOutput = stack.totalInput
                return chunk
            }
            // Coding adds a little to data that does not compress.
            if let limit, stack.largestInput - limit > limit / 8 + (64 << 10) { throw DirectError.bodyTooLarge(limit) }
            guard stack.totalInput - inputAtLastOutput <= Self.maxInputWithoutOutput + largestFeed else {
                throw DirectError(.decodingFailed, "the body goes on and on without decoding to anything")
            }
        }
    }

    /// Throws if the input has ended too early. Returns how many bytes after its end were ignored.
    func finish() throws -> Int {
        try stack?.finish()
        return stack?.ignoredCount ?? 0
    }

    private mutating func step(_ stack: DecoderStack) throws -> [UInt8]? {
        var step = DecoderStack.Step.needsInput
        let chunk = try [UInt8](unsafeUninitializedCapacity: chunkSize) { buffer, count in
            step = try stack.step(into: UnsafeMutableRawBufferPointer(buffer))
            if case .produced(let produced) = step { count = produced }
        }
        if chunk.count == chunkSize { chunkSize = min(2 * chunkSize, Self.chunkSizes.upperBound) }
        return step == .needsInput ? nil : chunk
    }
}

import Synchronization

/// Undoes a body's content codings in the reader's task, as it asks. Only compressed bytes ever wait.
///
/// Unchecked: each `var` is touched only by the one reader that `isBeingRead` admits.
final class DecodedBody: BodySource, @unchecked Sendable {
    private static let chunkSizes = 4 << 10...128 << 10

    /// A coded body up to this size is awaited whole when it is collected, and then decoded in one go.
    private static let largestAwaited = 1 << 20
    /// Stacked codings can turn a few bytes into terabytes that the last one decodes to nothing.
    private static let maxInputWithoutOutput = 4 << 20
    /// About what text and JSON shrink by.
    private static let usualRatio = 8

    private let source: any BodySource
    private let makeStack: @Sendable () throws(DirectError) -> DecoderStack
    private let codedLength: Int?
    private let deadline: Instant
    private let isBeingRead = Atomic(false)
    private let isClosed = Atomic(false)
    private let decodedCount = Atomic(0)
    /// Made at the first byte: a response without any has an empty body, whatever its headers say.
    private var stack: DecoderStack?
    private var chunkSize = chunkSizes.lowerBound
    private var largestFeed = 0
    private var failure: DirectError?

    init(_ source: any BodySource, head: IncomingHead, settings: Settings, deadline: Instant, pool: DecoderPool) {
        self.source = source
        self.deadline = deadline
        codedLength = head.bodyLength
        makeStack = {
            [headers = head.headers, limit = settings.maxContentCodings, window = settings.maxZstdWindowBytes] ()
                throws(DirectError) in
            DecoderStack(try ContentCoding.stack(of: headers, limit: limit), windowLimit: window, pool: pool)
        }
    }

    var summary: BodySummary {
        var summary = source.summary
        summary.metrics.decodedByteCount = decodedCount.load(ordering: .relaxed)
        return summary
    }

    func close() {
        isClosed.store(true, ordering: .relaxed)
        source.close()
    }

    func next() async throws -> [UInt8]? { try await next(collectingUpTo: nil) }

    func collect(upTo limit: Int) async throws -> [UInt8] {
        try await Self.gather(upTo: limit, expecting: min(codedLength ?? 0, Self.largestAwaited) * Self.usualRatio) {
            try await next(collectingUpTo: limit)
        }
    }

    private func next(collectingUpTo limit: Int?) async throws -> [UInt8]? {
        guard !isBeingRead.exchange(true, ordering: .acquiring) else { throw DirectError.secondReader }
        defer { isBeingRead.store(false, ordering: .releasing) }
        if let failure { throw failure }
        do { return try await nextChunk(collectingUpTo: limit) } catch let error as DirectError {
            // Input may have been lost, so reading on must not look like a clean end.
            failure = error
            throw error
        }
    }

    private func nextChunk(collectingUpTo limit: Int?) async throws -> [UInt8]? {
        let fedBefore = stack?.totalInput ?? 0
        while true {
            guard !isClosed.load(ordering: .relaxed) else { throw DirectError.bodyClosed }
            guard !Task.isCancelled else { throw DirectError.cancelled }
            guard deadline == .never || Instant.now < deadline else { throw DirectError.deadlinePassed }
            if let stack, let chunk = try decode(with: stack) {
                guard chunk.isEmpty else { return chunk }
                // Coding adds a little to data that does not compress.
                if let limit, stack.largestInput - limit > limit / 8 + (64 << 10) {
                    throw DirectError.bodyTooLarge(limit)
                }
                guard stack.totalInput - fedBefore <= Self.maxInputWithoutOutput + largestFeed else {
                    throw DirectError(.decodingFailed, "the body goes on and on without decoding to anything")
                }
                continue
            }
            let awaitsWhole = limit != nil && stack == nil && (1...Self.largestAwaited).contains(codedLength ?? 0)
            guard
                let bytes = awaitsWhole ? try await source.collect(upTo: Self.largestAwaited) : try await source.next()
            else {
                try stack?.finish()
                return nil
            }
            if stack == nil { stack = try makeStack() }
            stack?.feed(bytes)
            largestFeed = max(largestFeed, bytes.count)
            chunkSize = max(chunkSize, (bytes.count * Self.usualRatio).clamped(to: Self.chunkSizes))
        }
    }

    /// Nil if more input is needed.
    private func decode(with stack: DecoderStack) throws -> [UInt8]? {
        var step = DecoderStack.Step.needsInput
        let chunk = try [UInt8](unsafeUninitializedCapacity: chunkSize) { buffer, count in
            step = try stack.step(into: UnsafeMutableRawBufferPointer(buffer))
            if case .produced(let produced) = step { count = produced }
        }
        decodedCount.add(chunk.count, ordering: .relaxed)
        if chunk.count == chunkSize { chunkSize = min(2 * chunkSize, Self.chunkSizes.upperBound) }
        return step == .needsInput ? nil : chunk
    }
}

import Synchronization

/// A body that is read from a caller's sequence.
///
/// Unchecked: `iterator` is touched only by the one reader that `ResponseBody` admits.
final class SequenceBody<Chunks: AsyncSequence & Sendable>: BodySource, @unchecked Sendable
where Chunks.Element: Sequence<UInt8> {
    private struct State {
        var summary = BodySummary()
        /// An iterator that has thrown would go on to return nil, and a broken body would look whole.
        var failure: (any Error)?
    }

    private let chunks: Chunks
    private let trailers: HeaderFields
    private var iterator: Chunks.AsyncIterator?
    private let state = Mutex(State())

    init(_ chunks: Chunks, trailers: HeaderFields) {
        self.chunks = chunks
        self.trailers = trailers
    }

    var summary: BodySummary { state.withLock { $0.summary } }

    func next() async throws -> [UInt8]? {
        try checkOpen()
        guard summary.endedAt == nil else { return nil }
        var iterator = iterator.take() ?? chunks.makeAsyncIterator()
        do {
            while let chunk = try await iterator.next(isolation: #isolation).map(Array.init) {
                try checkOpen()
                guard !chunk.isEmpty else { continue }
                self.iterator = iterator
                return chunk
            }
            // Many sequences answer cancellation by ending.
            try checkOpen()
        } catch {
            state.withLock { $0.failure = error }
            throw error
        }
        state.withLock { state in
            state.summary.trailers = trailers
            state.summary.endedAt = .now
        }
        return nil
    }

    func close() { state.withLock { $0.failure = $0.failure ?? DirectError.bodyClosed } }

    private func checkOpen() throws {
        if let failure = state.withLock({ $0.failure }) { throw failure }
        guard !Task.isCancelled else { throw DirectError.cancelled }
    }
}

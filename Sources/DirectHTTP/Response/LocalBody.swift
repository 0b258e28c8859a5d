import Synchronization

/// The source of a body that does not come from a connection: bytes at hand, a cache entry or a caller's sequence.
///
/// Unchecked: `pull` is run by one reader at a time, and never again once a read has been given up.
final class LocalBody: BodySource, @unchecked Sendable {
    private struct State: @unchecked Sendable {
        var summary = BodySummary()
        /// Nil once closed, which frees the bytes, the file or the sequence.
        var pull: (() async throws -> [UInt8]?)?
    }

    private let state: Mutex<State>
    private let trailers: HeaderFields

    /// A body that `isWhole` never waits for anybody.
    init(
        isWhole: Bool, trailers: HeaderFields, metrics: ExchangeMetrics = ExchangeMetrics(),
        pull: @escaping () async throws -> [UInt8]?
    ) {
        var state = State(pull: pull)
        state.summary.metrics = metrics
        if isWhole { (state.summary.trailers, state.summary.endedAt) = (trailers, .now) }
        self.state = Mutex(state)
        self.trailers = trailers
    }

    convenience init(_ bytes: [UInt8], trailers: HeaderFields = [:], metrics: ExchangeMetrics = ExchangeMetrics()) {
        var unread: [UInt8]? = bytes
        self.init(isWhole: true, trailers: trailers, metrics: metrics) { unread.take() }
    }

    convenience init<Chunks: AsyncSequence & Sendable>(chunks: Chunks, trailers: HeaderFields)
    where Chunks.Element: Sequence<UInt8> {
        var iterator: Chunks.AsyncIterator?
        self.init(isWhole: false, trailers: trailers) {
            if iterator == nil { iterator = chunks.makeAsyncIterator() }
            return try await iterator?.next(isolation: #isolation).map(Array.init)
        }
    }

    var summary: BodySummary { state.withLock { $0.summary } }

    func next() async throws -> [UInt8]? {
        while true {
            guard let pull = state.withLock({ $0 }).pull else { throw DirectError.bodyClosed }
            let chunk = try await pull()
            // Many sequences answer cancellation by ending, and the body would look whole.
            guard !Task.isCancelled else { throw DirectError.cancelled }
            guard let chunk else { break }
            if !chunk.isEmpty { return chunk }
        }
        state.withLock { ($0.summary.trailers, $0.summary.endedAt) = (trailers, $0.summary.endedAt ?? .now) }
        return nil
    }

    func close() {
        // What it holds may run the caller's code when it is freed, so that happens outside the lock.
        _ = state.withLock { State(pull: $0.pull.take()) }
    }
}

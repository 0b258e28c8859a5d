import Synchronization

/// A response's decoded body, as chunks that are never empty. The server is held back while they go unread.
///
/// It can be read once, inside the closure that `DirectClient.stream` lends it to: by one iterator, and then by one
/// call of `collect` for the rest. Any other reader gets an error, and so does the reader of a body that is cut short.
///
///     try await client.stream(request) { head, body in
///         try head.validated()
///         for try await chunk in body { print(chunk.count) }
///     }
public struct StreamedBody: AsyncSequence, Sendable {
    /// Reads the chunks.
    public struct AsyncIterator: AsyncIteratorProtocol {
        fileprivate let body: StreamedBody
        fileprivate var isReader = false

        /// Waits for the next chunk. Nil means that the body was whole.
        public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws -> [UInt8]? {
            if !isReader { try body.claim(stage: 1) }
            isReader = true
            do { return try await body.source.next() } catch { throw body.explain(error) }
        }
    }

    private final class Claim: Sendable {
        let stage = Atomic(0)
    }

    var source: any BodySource
    var record: CallRecord
    private let reader = Claim()

    init(source: any BodySource, record: CallRecord) {
        self.source = source
        self.record = record
    }

    /// An iterator, which becomes the body's reader when it is first asked.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(body: self) }

    /// Reads the rest of the body. More than `limit` bytes are an error.
    public func collect(upTo limit: Int) async throws -> [UInt8] {
        try claim(stage: 2)
        return try await collectClaimed(upTo: limit)
    }

    func collectClaimed(upTo limit: Int) async throws -> [UInt8] {
        do { return try await source.collect(upTo: Swift.max(0, limit)) } catch { throw explain(error) }
    }

    /// A second reader would take what is left for the whole body.
    var isBegun: Bool { reader.stage.load(ordering: .relaxed) > 0 }

    func claim(stage: Int = 2) throws {
        if reader.stage.max(stage, ordering: .relaxed).oldValue >= stage { throw explain(DirectError.secondReader) }
    }

    /// The headers that followed the body, once it has ended.
    public var trailers: HeaderFields { source.summary.trailers }

    /// What has been measured so far. Final once the body has ended.
    public var metrics: RequestMetrics { record.metrics(from: source.summary) }

    @inline(__always) func response(_ head: ResponseHead, _ bytes: [UInt8], _ summary: BodySummary) -> DirectResponse {
        DirectResponse(head: head, body: bytes, trailers: summary.trailers, metrics: record.metrics(from: summary))
    }

    func explain(_ error: any Error) -> any Error {
        guard var error = error as? DirectError else { return error }
        error.phase = .body
        error.metrics = source.summary.metrics
        error.serverMayHaveSeenRequest = true
        return record.complete(error)
    }
}

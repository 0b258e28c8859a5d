import Synchronization

/// A response's decoded body, as chunks that are never empty. The server is held back while they go unread.
///
/// It can be read once, until it is closed: by one iterator, and then by one call of `collect` for the rest. Any other
/// reader gets an error, and so does the reader of a body that is cut short. `stream` closes it when its closure ends.
///
///     try await client.stream(request) { head, body in
///         try head.validated()
///         for try await chunk in body { print(chunk.count) }
///     }
public struct StreamedBody: AsyncSequence, Sendable {
    /// Reads the chunks.
    public struct AsyncIterator: AsyncIteratorProtocol {
        let body: StreamedBody
        fileprivate var stage = ResponseBody.Stage.iterating
        fileprivate var isReader = false

        /// Waits for the next chunk. Nil means that the body was whole.
        public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws -> [UInt8]? {
            if !isReader { try body.claim(stage) }
            isReader = true
            // The last chunk of a small body is spared every async call.
            if let rest = body.reader.takeIfWhole(upTo: .max) { return rest.isEmpty ? nil : rest }
            return try await body.reader.next()
        }
    }

    let reader: ResponseBody

    init(_ reader: ResponseBody) { self.reader = reader }

    /// Makes an iterator, which becomes the body's only reader at the first call of `next`.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(body: self) }

    /// For a reader that holds bytes of its own, which a `collect` after it would miss.
    func makeLastIterator() -> AsyncIterator { AsyncIterator(body: self, stage: .collecting) }

    /// Reads the rest of the body. More than `limit` bytes are an error.
    @inline(__always) public func collect(upTo limit: Int) async throws -> [UInt8] {
        try claim(.collecting)
        let limit = Swift.max(0, limit)
        do { if let whole = try reader.takeRest(upTo: limit) { return whole } } catch { throw reader.fail(with: error) }
        return try await reader.collect(upTo: limit)
    }

    @inline(never) private func claim(_ stage: ResponseBody.Stage) throws {
        do { try reader.claim(stage) } catch { throw reader.explain(error) }
    }

    /// The size of the whole body in bytes. Nil if the server gives no length, or the body is being decompressed.
    public var length: Int? { reader.isDecoded ? nil : reader.length }

    /// The headers that followed the body, once it has ended.
    public var trailers: HeaderFields { reader.summary.trailers }

    /// What has been measured so far. Final once the body has ended.
    public var metrics: RequestMetrics { reader.metrics }

    /// Gives an error about `head`'s status the start of this body, if nobody has read any. It waits a second at most,
    /// since the caller is done with the server.
    @inline(never) func adding(to error: any Error, after head: ResponseHead) async -> any Error {
        guard var error = error as? DirectError, let refused = error.response, !refused.isBodyWhole,
            refused.body.isEmpty,
            refused.status == head.status, refused.headerFields == head.headerFields, !reader.isBegun
        else { return error }
        let kept = Mutex<[UInt8]>([])
        let isWhole = try? await ClientClock.system.run(until: .now + .seconds(1)) {
            for try await chunk in self {
                let count = kept.withLock { kept in
                    kept += chunk
                    return kept.count
                }
                guard count <= DirectError.Response.bodyLimit else { return false }
            }
            return true
        }
        error.response = DirectError.Response(
            status: head.status, headerFields: head.headerFields, body: kept.withLock { $0 },
            isBodyWhole: isWhole == true)
        error.metrics = metrics
        return error
    }
}

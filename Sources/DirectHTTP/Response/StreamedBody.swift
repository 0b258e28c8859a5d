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
            do {
                if !isReader { try body.reader.claim(stage) }
                isReader = true
                var chunk = try body.reader.takeIfEnded()
                if chunk == nil { chunk = try await body.reader.next() }
                if chunk?.isEmpty == false { return chunk }
                body.call?.bodyEnded()
                return nil
            } catch {
                throw body.failing(with: error)
            }
        }
    }

    let reader: ResponseBody
    /// The body that an interceptor has put this one in place of. The metrics and trailers stay those of that one.
    var replaced: ResponseBody?
    /// Set for a body that `open` has returned.
    var call: OpenCall?

    init(_ reader: ResponseBody) { self.reader = reader }

    /// An iterator, which becomes the body's reader when it is first asked.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(body: self) }

    /// For a reader that holds bytes of its own, which a `collect` after it would miss.
    func makeLastIterator() -> AsyncIterator { AsyncIterator(body: self, stage: .collecting) }

    /// Reads the rest of the body. More than `limit` bytes are an error.
    @inline(__always) public func collect(upTo limit: Int) async throws -> [UInt8] {
        do {
            try reader.claim(.collecting)
            let limit = Swift.max(0, limit)
            let body =
                if let whole = try reader.takeIfWhole(upTo: limit) { whole } else {
                    try await reader.collect(upTo: limit)
                }
            call?.bodyEnded()
            return body
        } catch {
            throw failing(with: error)
        }
    }

    /// The headers that followed the body, once it has ended.
    public var trailers: HeaderFields { measured.summary.trailers }

    /// What has been measured so far. Final once the body has ended.
    public var metrics: RequestMetrics { measured.metrics(from: measured.summary) }

    var measured: ResponseBody { replaced ?? reader }

    func response(_ head: ResponseHead, _ bytes: [UInt8]) -> DirectResponse {
        let summary = measured.summary
        return DirectResponse(
            head: head, body: bytes, trailers: summary.trailers, metrics: measured.metrics(from: summary))
    }

    func explain(_ error: any Error) -> any Error { (error as? DirectError).map(measured.explain) ?? error }

    /// A second reader's mistake leaves the body to the first.
    func failing(with error: any Error) -> any Error {
        let error = explain(error)
        if (error as? DirectError)?.code != .bodyUnavailable { call?.close(after: error) }
        return error
    }

    func close() {
        call?.close()
        reader.close()
        replaced?.close()
    }

    /// Gives an error about `head`'s status the start of this body, if nobody has read any. It waits a second at most,
    /// since the caller is done with the server.
    func adding(to error: any Error, after head: ResponseHead) async -> any Error {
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

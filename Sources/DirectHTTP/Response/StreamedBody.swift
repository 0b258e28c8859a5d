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
            do {
                if !isReader { try body.reader.claim(.iterating) }
                isReader = true
                if let rest = try body.reader.takeIfEnded() { return rest.isEmpty ? nil : rest }
                return try await body.reader.next()
            } catch {
                throw body.explain(error)
            }
        }
    }

    let reader: ResponseBody
    /// The body that an interceptor has put this one in place of. The metrics and trailers stay those of that one.
    var replaced: ResponseBody?

    init(_ reader: ResponseBody) { self.reader = reader }

    /// An iterator, which becomes the body's reader when it is first asked.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(body: self) }

    /// Reads the rest of the body. More than `limit` bytes are an error.
    @inline(__always) public func collect(upTo limit: Int) async throws -> [UInt8] {
        do {
            try reader.claim(.collecting)
            let limit = Swift.max(0, limit)
            if let body = try reader.takeIfWhole(upTo: limit) { return body }
            return try await reader.collect(upTo: limit)
        } catch {
            throw explain(error)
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
}

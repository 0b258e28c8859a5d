/// A response whose head has come and whose body is still to be read. `open` returns one, and interceptors pass one on.
public struct InterceptedResponse: Sendable {
    /// The head.
    public var head: ResponseHead
    /// The body. An interceptor that reads it must return a new response.
    public internal(set) var body: StreamedBody

    /// The status.
    public var status: ResponseStatus { head.status }
    /// The headers.
    public var headerFields: HeaderFields { head.headerFields }

    /// A response made of bytes at hand. In place of one from `next`, it keeps the metrics and trailers of that one.
    public init(head: ResponseHead, body: [UInt8], trailers: HeaderFields = [:]) {
        let source = LocalBody(body, trailers: trailers)
        self.init(head: head, stream: StreamedBody(ResponseBody(made: source, length: body.count, from: head.url)))
    }

    /// A response whose body is read from a sequence, as fast as its reader asks. What the sequence throws, the body
    /// throws. In place of one from `next`, it keeps the metrics and trailers of that one.
    ///
    ///     let response = try await client.open(request)
    ///     let inverted = InterceptedResponse(head: response.head, body: response.body.map { $0.map(~) })
    public init<Chunks: AsyncSequence & Sendable>(head: ResponseHead, body: Chunks, trailers: HeaderFields = [:])
    where Chunks.Element: Sequence<UInt8> {
        let source = LocalBody(chunks: body, trailers: trailers)
        self.init(head: head, stream: StreamedBody(ResponseBody(made: source, from: head.url)))
    }

    init(head: ResponseHead, stream: StreamedBody) {
        self.head = head
        body = stream
    }

    /// Returns the response if its status is from 200 to 299. Any other is the error `unexpectedStatus`, which keeps the
    /// start of the body, and closes the response.
    @discardableResult public func validated() async throws -> InterceptedResponse {
        do { try head.validated() } catch {
            let error = await body.adding(to: error, after: head)
            close()
            throw error
        }
        return self
    }

    /// Runs `handler` exactly once, when the body has been read, has failed, or is closed or dropped. If that has
    /// happened, it runs now. The error is nil unless the body or its call failed. It must be quick and must not block.
    ///
    ///     let response = try await client.open(request)
    ///     response.onEnd { metrics, error in print(metrics.totalTime, error ?? "done") }
    public func onEnd(_ handler: @escaping @Sendable (RequestMetrics, (any Error)?) -> Void) {
        body.reader.onEnd { metrics, error in handler(metrics(), error) }
    }

    /// Frees the stream, read to its end or not. A reader that is waiting gets an error.
    public func close() { body.reader.close() }
}

import Synchronization

extension StreamedBody {
    /// The body as server-sent events. A line or an event of more than 64 MiB is an error.
    ///
    ///     let response = try await client.open(request)
    ///     for try await event in response.body.serverSentEvents { print(event.name, event.data) }
    public var serverSentEvents: ServerSentEvents { serverSentEvents() }

    /// The body as server-sent events of at most `limit` bytes, or else 64 MiB. If you reconnect by yourself, give the
    /// `lastEventID` that you sent, which holds until the stream gives another.
    public func serverSentEvents(upTo limit: Int? = nil, lastEventID: String? = nil) -> ServerSentEvents {
        ServerSentEvents(body: self, limit: limit ?? Self.defaultLimit, position: .init(id: lastEventID))
    }

    /// A body's events, by the rules of the HTML standard. `DirectClient.events(from:)` also reconnects.
    public struct ServerSentEvents: AsyncSequence, Sendable {
        /// Reads the events.
        public struct AsyncIterator: AsyncIteratorProtocol {
            fileprivate var chunks: StreamedBody.AsyncIterator
            fileprivate var parser: EventStreamParser
            fileprivate let position: Position

            /// Waits for the next event. Nil means that the body was whole.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws
                -> ServerSentEvent?
            {
                while true {
                    do {
                        _ = try chunks.body.reader.checkUnread()
                        defer { position.last.withLock { $0 = (parser.lastID, parser.retry) } }
                        if let event = try parser.next() { return event }
                    } catch {
                        throw chunks.body.reader.fail(with: error)
                    }
                    guard let chunk = try await chunks.next(isolation: actor) else { return nil }
                    parser.feed(chunk)
                }
            }
        }

        fileprivate final class Position: Sendable {
            let last: Mutex<(id: String?, retry: Duration?)>

            init(id: String?) { last = Mutex((id, nil)) }
        }

        fileprivate let body: StreamedBody
        fileprivate let limit: Int
        fileprivate let position: Position

        /// What to send as `Last-Event-ID` on reconnecting. A stream can set it without an event.
        public var lastEventID: String? { position.last.withLock { $0.id } }
        /// The delay that the stream has last asked for before reconnecting.
        public var retry: Duration? { position.last.withLock { $0.retry } }

        /// Makes an iterator, which becomes the body's only reader at the first call of `next`.
        public func makeAsyncIterator() -> AsyncIterator {
            AsyncIterator(
                chunks: body.makeLastIterator(), parser: EventStreamParser(limit: limit, lastID: lastEventID),
                position: position)
        }
    }
}

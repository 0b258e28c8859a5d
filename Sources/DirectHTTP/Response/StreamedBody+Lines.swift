extension StreamedBody {
    /// As for a collected body, since one event may hold an image or a whole document.
    private static let defaultLimit = 64 << 20

    /// The body as lines of UTF-8, without their LF, CRLF or CR. A line of more than 64 MiB is an error.
    public var lines: Lines { lines(upTo: Self.defaultLimit) }

    /// The body as lines of at most `limit` bytes.
    public func lines(upTo limit: Int) -> Lines { Lines(body: self, limit: limit) }

    /// The body as server-sent events. A line or an event of more than 64 MiB is an error.
    ///
    ///     let response = try await client.open(request)
    ///     for try await event in response.body.serverSentEvents { print(event.name, event.data) }
    public var serverSentEvents: ServerSentEvents { serverSentEvents(upTo: Self.defaultLimit) }

    /// The body as server-sent events of at most `limit` bytes.
    public func serverSentEvents(upTo limit: Int) -> ServerSentEvents { ServerSentEvents(body: self, limit: limit) }

    /// A body's lines, blank ones included. The last needs no ending, unless the body was cut short.
    public struct Lines: AsyncSequence, Sendable {
        /// Reads the lines.
        public struct AsyncIterator: AsyncIteratorProtocol {
            fileprivate var chunks: StreamedBody.AsyncIterator
            fileprivate var splitter: LineSplitter

            /// Waits for the next line. Nil means that the body was whole.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws -> String? {
                while true {
                    do {
                        _ = try chunks.body.reader.checkUnread()
                        if let line = try splitter.next() { return String(decoding: line, as: UTF8.self) }
                    } catch {
                        throw chunks.body.reader.fail(with: error)
                    }
                    guard let chunk = try await chunks.next(isolation: actor) else {
                        return splitter.finish().map { String(decoding: $0, as: UTF8.self) }
                    }
                    splitter.feed(chunk)
                }
            }
        }

        fileprivate let body: StreamedBody
        fileprivate let limit: Int

        /// An iterator, which becomes the body's reader when it is first asked.
        public func makeAsyncIterator() -> AsyncIterator {
            AsyncIterator(chunks: body.makeLastIterator(), splitter: LineSplitter(limit: limit))
        }
    }

    /// A body's events, by the rules of the HTML standard. Reconnecting is left to the caller.
    public struct ServerSentEvents: AsyncSequence, Sendable {
        /// Reads the events.
        public struct AsyncIterator: AsyncIteratorProtocol {
            fileprivate var chunks: StreamedBody.AsyncIterator
            fileprivate var parser: EventStreamParser

            /// Waits for the next event. Nil means that the body was whole.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws
                -> ServerSentEvent?
            {
                while true {
                    do {
                        _ = try chunks.body.reader.checkUnread()
                        if let event = try parser.next() { return event }
                    } catch {
                        throw chunks.body.reader.fail(with: error)
                    }
                    guard let chunk = try await chunks.next(isolation: actor) else { return nil }
                    parser.feed(chunk)
                }
            }
        }

        fileprivate let body: StreamedBody
        fileprivate let limit: Int

        /// An iterator, which becomes the body's reader when it is first asked.
        public func makeAsyncIterator() -> AsyncIterator {
            AsyncIterator(chunks: body.makeLastIterator(), parser: EventStreamParser(limit: limit))
        }
    }
}

extension StreamedBody {
    /// As for a collected body, since one event may hold an image or a whole document.
    static let defaultLimit = 64 << 20

    /// The body as lines of UTF-8, without their LF, CRLF or CR. A line of more than 64 MiB is an error.
    public var lines: Lines { lines(upTo: Self.defaultLimit) }

    /// The body as lines of at most `limit` bytes.
    public func lines(upTo limit: Int) -> Lines { Lines(bytes: ByteLines(body: self, limit: limit)) }

    /// A body's lines, blank ones included. The last needs no ending, unless the body was cut short.
    public struct Lines: AsyncSequence, Sendable {
        /// Reads the lines.
        public struct AsyncIterator: AsyncIteratorProtocol {
            fileprivate var lines: ByteLines.AsyncIterator

            /// Waits for the next line. Nil means that the body was whole.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws -> String? {
                try await lines.next(isolation: actor).map { String(decoding: $0, as: UTF8.self) }
            }
        }

        /// The lines as bytes, as a JSON decoder wants them.
        public let bytes: ByteLines

        /// Makes an iterator, which becomes the body's only reader at the first call of `next`.
        public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(lines: bytes.makeAsyncIterator()) }
    }

    /// A body's lines as bytes, without their endings.
    public struct ByteLines: AsyncSequence, Sendable {
        /// Reads the lines.
        public struct AsyncIterator: AsyncIteratorProtocol {
            fileprivate var chunks: StreamedBody.AsyncIterator
            fileprivate var splitter: LineSplitter

            /// Waits for the next line. Nil means that the body was whole.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws -> [UInt8]? {
                while true {
                    do {
                        _ = try chunks.body.reader.checkUnread()
                        if let line = try splitter.next() { return line }
                    } catch {
                        throw chunks.body.reader.fail(with: error)
                    }
                    guard let chunk = try await chunks.next(isolation: actor) else { return splitter.finish() }
                    splitter.feed(chunk)
                }
            }
        }

        fileprivate let body: StreamedBody
        fileprivate let limit: Int

        /// Makes an iterator, which becomes the body's only reader at the first call of `next`.
        public func makeAsyncIterator() -> AsyncIterator {
            AsyncIterator(chunks: body.makeLastIterator(), splitter: LineSplitter(limit: limit))
        }
    }
}

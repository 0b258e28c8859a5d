extension DirectClient {
    /// Server-sent events that reconnect as the HTML standard says, with `Last-Event-ID`, until the server answers 204.
    ///
    ///     request.options.headTimeout = .seconds(5)
    ///     for try await event in client.events(from: request) { print(event.name, event.data) }
    ///
    /// Each connection is a call of its own, with the request's timeouts. An end or a network failure leads to the next,
    /// with backoff. Any other failure is thrown, as is any answer but a 200 of `text/event-stream`. A request that must
    /// not be sent twice, such as a POST, does not reconnect. `limit` is the size of the largest event, by default 64 MiB.
    public func events(from request: DirectRequest, upTo limit: Int? = nil) -> EventSource {
        var request = request
        if !request.headerFields.contains("accept") { request.headerFields["Accept"] = EventSource.mediaType }
        if !request.headerFields.contains("cache-control") { request.headerFields["Cache-Control"] = "no-cache" }
        request.options.cacheMode = .bypass
        // A server at another origin would otherwise start again from the first event.
        var redirects = request.options.redirects ?? configuration.options.redirects ?? .follow()
        redirects.crossing = redirects.crossing.forwarding("Last-Event-ID")
        request.options.redirects = redirects
        return EventSource(client: self, request: request, limit: limit)
    }

    /// The events of a stream that reconnects. Each iterator makes its own connections, and closes them when dropped.
    public struct EventSource: AsyncSequence, Sendable {
        /// Reads the events.
        public struct AsyncIterator: AsyncIteratorProtocol {
            private static let maxBackoff = Interval.seconds(30)

            private let source: EventSource
            private var stream:
                (
                    events: StreamedBody.ServerSentEvents, reader: StreamedBody.ServerSentEvents.AsyncIterator,
                    opened: Instant
                )?
            private var lastID: String?
            private var retry: Duration?
            /// Connections in a row that ended early and gave no event.
            private var failures = 0
            private var gaveEvent = false
            private var isFirst = true
            private var hasEnded = false

            fileprivate init(_ source: EventSource) {
                self.source = source
                lastID = source.request.headerFields["last-event-id"]
            }

            private var clock: ClientClock { source.client.configuration.clock }

            /// Waits for the next event, through any number of reconnections. Nil means that the server wants no more.
            public mutating func next(isolation actor: isolated (any Actor)? = #isolation) async throws
                -> ServerSentEvent?
            {
                while !hasEnded {
                    do {
                        if stream == nil { try await connect() }
                        if var event = try await stream?.reader.next(isolation: actor) {
                            gaveEvent = true
                            event.retry = event.retry ?? retry
                            return event
                        }
                    } catch let error as DirectError where error.isRetriedByDefault && source.request.canBeSentTwice {
                        // Observers have heard of it.
                    } catch {
                        (stream, hasEnded) = (nil, true)
                        throw error
                    }
                    disconnect()
                }
                return nil
            }

            private mutating func connect() async throws {
                if !exchange(&isFirst, with: false) {
                    try await clock.sleep(for: delay, shutdown: source.client.startedEngine?.closed)
                }
                var request = source.request
                request.headerFields["Last-Event-ID"] = lastID
                let response = try await source.client.open(request)
                hasEnded = response.status.code == 204
                guard !hasEnded else { return response.close() }
                try await response.validated()
                let type = response.headerFields["content-type"]?.utf8.prefix { $0 != UInt8(ascii: ";") }
                guard response.status == .ok,
                    type.map(Array.init)?[...].trimming().equalsIgnoringCase(EventSource.mediaType) == true
                else {
                    let error = DirectError(
                        .decodingFailed, "the \(response.status.code) response is no \(EventSource.mediaType)")
                    defer { response.close() }
                    throw await response.body.adding(to: response.head.explain(error), after: response.head)
                }
                let events = response.body.serverSentEvents(upTo: source.limit, lastEventID: lastID)
                stream = (events, events.makeAsyncIterator(), clock.now)
            }

            private mutating func disconnect() {
                hasEnded = hasEnded || !source.request.canBeSentTwice
                failures = exchange(&gaveEvent, with: false) ? 0 : failures + 1
                guard let (events, _, opened) = stream.take() else { return }
                // An id with a control character fits in no header. Going on from an earlier one loses no event.
                let header: HeaderFields = ["Last-Event-ID": events.lastEventID ?? ""]
                if (try? header.checkForSending()) != nil { lastID = events.lastEventID }
                retry = events.retry ?? retry
                // A feed that is only quiet has not failed.
                if clock.now - opened >= Self.maxBackoff { failures = 0 }
            }

            /// Never less than the server has asked for. The jitter keeps its clients from returning together.
            private var delay: Interval {
                let asked = Swift.max(Interval(retry ?? .seconds(3)), .milliseconds(100))
                let doubled = asked.scaled(by: Double(1 << (failures - 1).clamped(to: 0...20)))
                return Swift.max(asked, Swift.min(doubled, Self.maxBackoff)).scaled(by: .random(in: 1...1.25))
            }
        }

        fileprivate static let mediaType = "text/event-stream"

        fileprivate let client: DirectClient
        fileprivate let request: DirectRequest
        fileprivate let limit: Int?

        /// Makes an iterator, which connects at the first call of `next`.
        public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(self) }
    }
}

/// Something that happened to a call, for logs, metrics and progress bars.
///
///     configuration.options.observer = { event in
///         if event.kind == .callFinished, let metrics = event.metrics { print(metrics.totalTime) }
///     }
///
/// Observers run where the event happens, which may be a loop, so they must be quick and must not block.
public struct ClientEvent: Sendable {
    /// What happened. Later releases may add more.
    public struct Kind: Sendable, Hashable, CustomStringConvertible {
        /// The name of the kind, such as `callStarted`.
        public let description: String

        /// `send` or `stream` was called. Has `request`.
        public static let callStarted = Kind(description: "callStarted")
        /// A request is about to go out, once for each hop, challenge and retry. Has `request`, with the headers that
        /// the client has added.
        public static let requestStarted = Kind(description: "requestStarted")
        /// More of the request's body was handed to the connection. Has `progress`.
        public static let uploadProgressed = Kind(description: "uploadProgressed")
        /// A response's head came, from the server or the cache. Has `response` and `metrics`.
        public static let responseReceived = Kind(description: "responseReceived")
        /// More of the final response's body was read. Has `progress`, counted before decoding.
        public static let downloadProgressed = Kind(description: "downloadProgressed")
        /// The call returned. Has `response` and `metrics`.
        public static let callFinished = Kind(description: "callFinished")
        /// The call threw. Has `error`.
        public static let callFailed = Kind(description: "callFailed")
    }

    /// How much of a body has passed.
    public struct Progress: Sendable, Hashable {
        /// The bytes so far.
        public let completed: Int
        /// The bytes in all, if that is known.
        public let total: Int?
    }

    /// What happened.
    public let kind: Kind
    /// The same for all events of one call, and unique in the process.
    public let callID: Int
    /// The request, for the kinds that have one.
    public internal(set) var request: DirectRequest?
    /// The response's head, for the kinds that have one.
    public internal(set) var response: ResponseHead?
    /// The progress, for the kinds that have one.
    public internal(set) var progress: Progress?
    /// The metrics so far, for the kinds that have them.
    public internal(set) var metrics: RequestMetrics?
    /// What the call threw.
    public internal(set) var error: (any Error)?
}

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
        private enum Name: Sendable {
            case callStarted, requestStarted, uploadProgressed, responseReceived, downloadProgressed, callFinished
            case callFailed
        }

        private let name: Name

        /// The name of the kind, such as `callStarted`.
        public var description: String { "\(name)" }

        /// `send` or `stream` was called. Has `request`.
        public static let callStarted = Kind(name: .callStarted)
        /// A request is about to go out, once for each hop, challenge and retry. Has `request`, with the headers that
        /// the client has added.
        public static let requestStarted = Kind(name: .requestStarted)
        /// More of the request's body was handed to the connection. Has `progress`.
        public static let uploadProgressed = Kind(name: .uploadProgressed)
        /// A response's head came, from the server or the cache. Has `response` and `metrics`.
        public static let responseReceived = Kind(name: .responseReceived)
        /// More of the final response's body was read. Has `progress`, counted before decoding.
        public static let downloadProgressed = Kind(name: .downloadProgressed)
        /// The call returned. Has `response` and `metrics`.
        public static let callFinished = Kind(name: .callFinished)
        /// The call threw. Has `error`.
        public static let callFailed = Kind(name: .callFailed)
    }

    /// How much of a body has passed.
    public struct Progress: Sendable, Hashable {
        /// The bytes so far.
        public let completed: Int
        /// The bytes in all, if that is known.
        public let total: Int?
    }

    /// What an event is about. The properties are made from it only if they are asked for.
    enum Subject {
        case attempt(Attempt)
        case progress(Progress)
        case error(any Error)
        case request(DirectRequest)
        case response(ResponseHead, RequestMetrics)
    }

    /// What happened.
    public let kind: Kind
    /// The same for all events of one call, and unique in the process.
    public let callID: Int
    let subject: Subject

    /// The request, for the kinds that have one.
    public var request: DirectRequest? {
        if case .request(let request) = subject { return request }
        guard case .attempt(let attempt) = subject else { return nil }
        var request = attempt.request
        request.headerFields = attempt.head.allHeaders
        return request
    }
    /// The response's head, for the kinds that have one.
    public var response: ResponseHead? { if case .response(let head, _) = subject { head } else { nil } }
    /// The progress, for the kinds that have one.
    public var progress: Progress? { if case .progress(let progress) = subject { progress } else { nil } }
    /// The metrics so far, for the kinds that have them.
    public var metrics: RequestMetrics? { if case .response(_, let metrics) = subject { metrics } else { nil } }
    /// What the call threw.
    public var error: (any Error)? { if case .error(let error) = subject { error } else { nil } }
}

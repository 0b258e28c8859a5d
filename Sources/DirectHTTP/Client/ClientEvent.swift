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
            case callFailed, attemptEnded, attemptFailed, hedgeStarted
        }

        private let name: Name

        /// The name of the kind, such as `callStarted`.
        public var description: String { "\(name)" }

        /// `send`, `stream` or `open` was called.
        public static let callStarted = Kind(name: .callStarted)
        /// A request is about to be sent. It comes once for each hop, challenge, retry and hedge, and not for a cache
        /// hit.
        public static let requestStarted = Kind(name: .requestStarted)
        /// More of the request's body was handed to the connection. Has `progress`.
        public static let uploadProgressed = Kind(name: .uploadProgressed)
        /// An attempt has its response's head, or has failed or been cancelled. Follows each ``requestStarted`` exactly
        /// once, with the same `attemptNumber`. Has `duration`, and `response` or `error`.
        public static let attemptEnded = Kind(name: .attemptEnded)
        /// The call goes on with this head, from the server or the cache. Has `metrics`, `endpoint`, and the `response`
        /// as it is before decompression.
        public static let responseReceived = Kind(name: .responseReceived)
        /// More of the final response's body was read. Has `progress`, counted before decoding.
        public static let downloadProgressed = Kind(name: .downloadProgressed)
        /// An attempt failed, or got a status that is retried. It also comes before a resend or a move to other
        /// addresses. Has `error`, `endpoint` if an address was reached, and `retryDelay` if another attempt follows.
        public static let attemptFailed = Kind(name: .attemptFailed)
        /// An attempt is slow, and a hedge is sent beside it. `endpoint` is the address of the slow attempt.
        public static let hedgeStarted = Kind(name: .hedgeStarted)
        /// The call returned, or the body from `open` ended or was closed. Has `response` and `metrics`.
        public static let callFinished = Kind(name: .callFinished)
        /// The call threw, or the body from `open` failed. Has `error`.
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
        case nothing
        case progress(Progress)
        case error(any Error)
        case failure(DirectError, retryDelay: Interval?)
        case peer(Endpoint)
        case response(ResponseHead, RequestMetrics)
    }

    /// Whose request an event has. Nothing here leads to an observer: one that kept its events would never be freed.
    enum Sender {
        case caller
        case attempt(CopyOnWrite<DirectRequest.Parts>, OutgoingHead)
        /// The caller's, at the end of a call whose interceptors have set a label or a further observer.
        case end(Observation.End)
    }

    /// What happened.
    public internal(set) var kind: Kind
    let call: Call
    let sender: Sender
    let subject: Subject
    /// Zero if the event is of no attempt.
    var attempt = 0
    var elapsed: Interval?

    /// The number that all events of one call share. It is unique in the process.
    public var callID: Int { call.id }
    /// Counts the call's hops, challenges, retries and hedges, from 1. Nil for the call's own events and a cache hit.
    public var attemptNumber: Int? { attempt == 0 ? nil : attempt }
    /// How long the call or the attempt has taken, for the kinds that tell of a head, a failure or an end.
    public var duration: Duration? { elapsed?.duration }
    /// The call's `options.label`.
    public var label: String? {
        switch sender {
        case .caller: call.label
        case .attempt(let parts, _): parts.options?.label ?? call.label
        case .end(let end): end.label ?? call.label
        }
    }
    /// The request. For `callStarted`, `callFinished` and `callFailed` it is the caller's, and
    /// for the others the attempt's, with the headers that the client has added.
    public var request: DirectRequest {
        guard case .attempt(let parts, let head) = sender else { return call.request }
        return DirectRequest(parts, headerFields: head.allHeaders)
    }
    /// The response's head, for the kinds that have one.
    public var response: ResponseHead? { if case .response(let head, _) = subject { head } else { nil } }
    /// The progress, for the kinds that have one.
    public var progress: Progress? { if case .progress(let progress) = subject { progress } else { nil } }
    /// The metrics so far, for the kinds that have a response or a `DirectError`.
    public var metrics: RequestMetrics? {
        if case .response(_, let metrics) = subject { metrics } else { (error as? DirectError)?.metrics }
    }
    /// Why the call or the attempt failed.
    public var error: (any Error)? {
        switch subject {
        case .error(let error): error
        case .failure(let error, _): error
        default: nil
        }
    }
    /// The address that answered or failed. If several addresses gave no connection, this is the last, and the error
    /// lists them all.
    public var endpoint: Endpoint? {
        if case .peer(let peer) = subject { return peer }
        return metrics?.connection?.remote ?? (error as? DirectError)?.attempts.last?.endpoint
    }
    /// The wait between a failed attempt and the next attempt. Nil if no attempt follows.
    public var retryDelay: Duration? { if case .failure(_, let delay) = subject { delay?.duration } else { nil } }
}

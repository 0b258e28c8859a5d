import DirectHTTPCore
import Synchronization

/// Where the loop leaves a response for its reader. The only state of an exchange that two threads touch.
struct Mailbox: ~Copyable, Sendable {
    enum Taken {
        /// `grant` is what to report to the loop as read; reports are batched, so it is often zero.
        case bytes([UInt8], grant: Int)
        case nothingYet
        case end
    }

    enum Collected {
        case whole([UInt8])
        case gathering(grant: Int, count: Int)
    }

    /// Not private, which makes Swift 6.3 emit a broken debug build.
    struct State {
        var head: IncomingHead?
        var bodyLength: Int?
        var bytes: [UInt8] = []
        var summary = BodySummary()
        var failure: ExchangeFailure?
        var hasNewConnection = false
        var reader: Reader?
        /// Set once the reader wants the whole body.
        var collectionLimit: Int?
        /// How much of a body that is being collected its reader knows of.
        var reportedCount = Int.max
        var takenSinceGrant = 0
        var grantSize = Int.max
        var isClosed = false

        var hasEnded: Bool { summary.endedAt != nil }
        var hasEvent: Bool {
            if case .some = head { return true }
            return hasEnded || hasNewConnection || bytes.count > (collectionLimit == nil ? 0 : reportedCount)
        }
    }

    /// Caps preallocation from Content-Length, which is untrusted.
    private static let maxPreallocation = 16 << 20
    private static let reservedAtOnce = 1...2 << 20

    private let state = Mutex(State())

    // MARK: The loop's side

    func stage(_ head: IncomingHead, spares: SpareBodies) {
        let spare = head.bodyLength.flatMap(spares.take)
        state.withLock { state in
            state.head = head
            state.bodyLength = head.bodyLength
            if let spare {
                state.bytes = spare
            } else if let length = head.bodyLength, Self.reservedAtOnce ~= length {
                // Bytes come before the reader has said that it wants them all, and growing would copy them.
                state.bytes.reserveCapacity(length)
            }
        }
    }

    /// Returns whether the bytes count against the window, which they do unless the reader wants them all.
    func append(_ bytes: UnsafeRawBufferPointer) throws(DirectError) -> Bool {
        try state.withLock { state throws(DirectError) in
            if let limit = state.collectionLimit {
                guard bytes.count <= limit - state.bytes.count else { throw .bodyTooLarge(limit) }
                state.bytes.makeRoom(for: bytes.count, within: state.bodyLength ?? limit)
            }
            if !state.isClosed { state.bytes.append(bytes: bytes) }
            return state.collectionLimit == nil
        }
    }

    var isCollecting: Bool { state.withLock { $0.collectionLimit != nil } }
    var bytes: [UInt8] { state.withLock { $0.bytes } }

    func takeAll() -> (bytes: [UInt8], failure: DirectError?) {
        state.withLock { (exchange(&$0.bytes, with: []), $0.failure?.error) }
    }

    /// This and the next three return the reader if it must now be woken.
    func connected(_ metrics: ExchangeMetrics) -> Reader? {
        update { ($0.summary.metrics, $0.hasNewConnection) = (metrics, true) }
    }

    func publish(_ metrics: ExchangeMetrics, grantSize: Int) -> Reader? {
        update { state in
            state.summary.metrics = metrics
            state.grantSize = grantSize
        }
    }

    func finish(_ metrics: ExchangeMetrics, trailers: HeaderFields?, now: Instant) -> Reader? {
        update { state in
            state.summary.metrics = metrics
            if let trailers { state.summary.trailers = trailers }
            state.summary.endedAt = now
        }
    }

    func fail(_ failure: ExchangeFailure, _ metrics: ExchangeMetrics, now: Instant) -> Reader? {
        update { state in
            (state.failure, state.summary.metrics, state.summary.endedAt) = (failure, metrics, now)
            if failure.loss != nil { state.head = nil }
        }
    }

    @inline(__always) private func update(_ change: (inout State) -> Void) -> Reader? {
        state.withLock { state in
            change(&state)
            return state.hasEvent ? state.reader.take() : nil
        }
    }

    // MARK: The reader's side

    var summary: BodySummary { state.withLock { $0.summary } }

    var failure: ExchangeFailure? { state.withLock { $0.failure } }

    func wakeOnEvent(_ reader: Reader) {
        let answer: WakeReason? = state.withLock { state in
            guard state.reader == nil else { return .refused }
            guard !state.hasEvent else { return .withoutLoop }
            state.reader = reader
            return nil
        }
        if let answer { reader.resume(returning: answer) }
    }

    func takeNewConnection() -> ConnectionInfo? {
        state.withLock { state in
            guard exchange(&state.hasNewConnection, with: false), !state.hasEvent else { return nil }
            return state.summary.metrics.connection
        }
    }

    func takeHead() -> IncomingHead? { state.withLock { $0.head.take() } }

    func take() throws -> Taken {
        try state.withLock { state in
            guard !state.isClosed else { throw DirectError.bodyClosed }
            guard state.collectionLimit == nil else { throw DirectError.secondReader }
            guard !state.bytes.isEmpty else {
                if let failure = state.failure { throw failure.error }
                return state.hasEnded ? .end : .nothingYet
            }
            state.bodyLength = nil
            state.takenSinceGrant += state.bytes.count
            let isDue = !state.hasEnded && state.takenSinceGrant >= state.grantSize
            return .bytes(
                exchange(&state.bytes, with: []), grant: isDue ? exchange(&state.takenSinceGrant, with: 0) : 0)
        }
    }

    func takeIfWhole(upTo limit: Int) -> [UInt8]? {
        state.withLock { state in
            guard state.hasEnded, state.failure == nil, !state.isClosed, state.bytes.count <= limit else { return nil }
            return exchange(&state.bytes, with: [])
        }
    }

    /// With `reportsProgress`, the reader is woken after each read of the loop, and calls this again.
    func collect(upTo limit: Int, reportsProgress: Bool = false) throws -> Collected {
        try state.withLock { state in
            guard !state.isClosed else { throw DirectError.bodyClosed }
            guard max(state.bytes.count, state.bodyLength ?? 0) <= limit else { throw DirectError.bodyTooLarge(limit) }
            if let failure = state.failure { throw failure.error }
            if state.hasEnded {
                state.collectionLimit = nil
                return .whole(exchange(&state.bytes, with: []))
            }
            state.reportedCount = reportsProgress ? state.bytes.count : .max
            guard state.collectionLimit == nil else { return .gathering(grant: 0, count: state.bytes.count) }
            state.collectionLimit = limit
            state.bytes.reserveCapacity(min(state.bodyLength ?? 0, Self.maxPreallocation))
            return .gathering(
                grant: exchange(&state.takenSinceGrant, with: 0) + state.bytes.count, count: state.bytes.count)
        }
    }

    /// Returns whether the loop still has to be told.
    func close() -> Bool {
        state.withLock { state in
            if !state.bytes.isEmpty { state.bytes = [] }
            return !exchange(&state.isClosed, with: true) && !state.hasEnded
        }
    }
}

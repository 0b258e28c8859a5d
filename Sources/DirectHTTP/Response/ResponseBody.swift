import Synchronization

/// The body of a delivered response: it admits one reader, reports progress and decodes, all in that reader's task.
///
/// Unchecked: each `var` is touched only by the one reader that `isBeingRead` admits.
final class ResponseBody: @unchecked Sendable {
    /// A body is read by one iterator of chunks at most, and then by one call of `collect` or one iterator of lines.
    enum Stage: Int {
        case iterating = 1
        case collecting
    }

    /// A coded body up to this size is awaited whole when it is collected, and then decoded in one step.
    private static let largestAwaited = 1 << 20

    /// That of the last hop. Nil for a body that an interceptor made.
    let maxBodyBytes: Int?
    private let source: any BodySource
    /// The length as it comes, before decoding.
    let length: Int?
    private let codings: String?
    private let url: DirectURL
    private let record: CallRecord
    private let observation: (Observation, ClientEvent.Sender)?
    private let stage = Atomic(0)
    private let isBeingRead = Atomic(false)
    private let isClosed = Atomic(false)
    private let deliveredCount = Atomic(0)
    private let ignoredCount = Atomic(0)
    private var decoder: BodyDecoder?
    private var receivedCount = 0
    /// Input may have been lost, so reading on must not look like a clean end.
    private var decodingFailure: DirectError?

    init(
        _ source: any BodySource, length: Int? = nil, from url: DirectURL,
        record: CallRecord = CallRecord(started: .now),
        decoder: BodyDecoder? = nil, maxBodyBytes: Int? = nil, observation: (Observation, ClientEvent.Sender)? = nil
    ) {
        self.source = source
        self.length = length
        self.url = url
        self.record = record
        self.decoder = decoder
        self.maxBodyBytes = maxBodyBytes
        self.observation = observation
        codings = decoder?.codings
    }

    var isBegun: Bool { stage.load(ordering: .relaxed) > 0 }
    /// That of the whole call.
    var deadline: Instant { record.deadline }
    var summary: BodySummary { source.summary }

    @inline(__always) func metrics(from summary: BodySummary) -> RequestMetrics {
        var metrics = record.metrics(from: summary)
        metrics.bodyBytesDecoded = deliveredCount.load(ordering: .relaxed)
        if let codings {
            metrics.contentEncoding = codings
            metrics.encodedContentLength = length
            metrics.ignoredTrailingBytes = ignoredCount.load(ordering: .relaxed)
        }
        return metrics
    }

    func explain(_ error: DirectError) -> DirectError {
        var error = record.complete(error, for: url)
        error.phase = .body
        error.metrics = metrics(from: summary)
        error.serverMayHaveSeenRequest = true
        return error
    }

    func reportFailure(_ error: DirectError, retryDelay: Interval?) {
        guard let (observation, sender) = observation else { return }
        observation.report(.attemptFailed, of: sender, .failure(error, retryDelay: retryDelay))
    }

    func close() {
        isClosed.store(true, ordering: .relaxed)
        source.close()
    }

    // MARK: Reading

    /// A second reader would take what is left for the whole body.
    func claim(_ claimed: Stage) throws(DirectError) {
        guard stage.max(claimed.rawValue, ordering: .relaxed).oldValue < claimed.rawValue else { throw .secondReader }
    }

    func next() async throws -> [UInt8]? {
        try beginReading()
        defer { endReading() }
        return decoder == nil ? delivering(try await nextReceived()) : try await nextDecoded(collectingUpTo: nil)
    }

    /// The rest, if it has come and needs no more than one step. Otherwise nothing is lost, and `collect` goes on.
    func takeIfWhole(upTo limit: Int) throws -> [UInt8]? {
        try beginReading()
        defer { endReading() }
        guard decoder?.isBegun != true,
            let bytes = source.takeIfWhole(upTo: decoder == nil ? limit : Self.largestAwaited)
        else { return nil }
        received(bytes.count, after: receivedCount)
        return delivering(decoder == nil ? bytes : try decoder?.decode(whole: bytes, upTo: limit))
    }

    /// The last chunk of a body that needs no decoding, or nothing after it. It spares a small one every async call.
    func takeIfEnded() throws -> [UInt8]? { codings == nil && !Task.isCancelled ? try takeIfWhole(upTo: .max) : nil }

    func collect(upTo limit: Int) async throws -> [UInt8] {
        try beginReading()
        defer { endReading() }
        guard let isBegun = decoder?.isBegun else { return delivering(try await collectReceived(upTo: limit)) ?? [] }
        if !isBegun, (1...Self.largestAwaited).contains(length ?? 0) {
            let coded = try await collectReceived(upTo: Self.largestAwaited)
            if let body = delivering(try decoder?.decode(whole: coded, upTo: limit)) { return body }
        }
        var body: [UInt8] = []
        let expected = min(length ?? 0, Self.largestAwaited) * BodyDecoder.usualRatio
        while let chunk = try await nextDecoded(collectingUpTo: limit) {
            try body.gather(chunk, upTo: limit, expecting: expected)
        }
        return body
    }

    private func beginReading() throws(DirectError) {
        guard !isBeingRead.exchange(true, ordering: .acquiring) else { throw .secondReader }
    }

    private func endReading() { isBeingRead.store(false, ordering: .releasing) }

    private func nextDecoded(collectingUpTo limit: Int?) async throws -> [UInt8]? {
        if let decodingFailure { throw decodingFailure }
        do {
            while true {
                guard !isClosed.load(ordering: .relaxed) else { throw DirectError.bodyClosed }
                if let chunk = try decoder?.next(collectingUpTo: limit) { return delivering(chunk) }
                guard let bytes = try await nextReceived() else { break }
                try decoder?.feed(bytes)
            }
            ignoredCount.store(try decoder?.finish() ?? 0, ordering: .relaxed)
            return nil
        } catch let error as DirectError {
            decodingFailure = error
            throw error
        }
    }

    private func nextReceived() async throws -> [UInt8]? {
        let bytes = try await source.next()
        received(bytes?.count ?? 0, after: receivedCount)
        return bytes
    }

    private func collectReceived(upTo limit: Int) async throws -> [UInt8] {
        let before = receivedCount
        let bytes = try await source.collect(
            upTo: limit, progress: observation == nil ? nil : { self.received($0, after: before) })
        received(bytes.count, after: before)
        return bytes
    }

    private func received(_ count: Int, after before: Int) {
        guard before + count > receivedCount else { return }
        receivedCount = before + count
        guard let (observation, sender) = observation else { return }
        let progress = ClientEvent.Progress(completed: receivedCount, total: length)
        observation.report(.downloadProgressed, of: sender, .progress(progress))
    }

    private func delivering(_ bytes: [UInt8]?) -> [UInt8]? {
        deliveredCount.store(deliveredCount.load(ordering: .relaxed) + (bytes?.count ?? 0), ordering: .relaxed)
        return bytes
    }
}

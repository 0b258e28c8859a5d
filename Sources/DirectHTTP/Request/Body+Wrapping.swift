import Synchronization

extension DirectRequest.Body {
    /// Reads the whole body and leaves it sendable, as a signer needs. It is an error if the body is larger than
    /// `limit` bytes, or is not replayable; such a body is left unread.
    public func collect(upTo limit: Int) async throws -> [UInt8] {
        guard isReplayable else {
            throw DirectError(
                .requestBodyFailed, "the request's body can be read only once, so it cannot be collected",
                setting: .replayableBody)
        }
        guard length ?? 0 <= limit else { throw Collector.tooLarge(limit) }
        let collector = Collector(limit: limit)
        try await source.write(to: collector)
        return collector.bytes.withLock { $0 }
    }

    /// This body, followed by trailers. `makeTrailers` runs after its last byte each time it is sent, so they can
    /// hold a checksum. On HTTP/1.1 the body goes in chunks.
    ///
    ///     request.body = try .file("report.pdf").withTrailers { ["X-Trace": currentTrace()] }
    public func withTrailers(_ makeTrailers: @escaping @Sendable () async throws -> HeaderFields) -> Self {
        var body = Self(length: length, isReplayable: isReplayable) { sink in
            try await source.write(to: sink)
            let trailers = try await makeTrailers()
            try trailers.checkForSendingAsTrailers()
            sink.setTrailers(trailers)
        }
        body.contentType = contentType
        body.hasTrailers = true
        return body
    }

    /// How the head frames it. Only chunks leave room for trailers.
    var content: OutgoingHead.Content { hasTrailers ? .unknownLength : length.map { .length($0) } ?? .unknownLength }

    /// No head does that for a part of a form, or for a body in chunks.
    static func holding(_ produce: @escaping UploadSource.Produce, toLength length: Int) -> UploadSource.Produce {
        { sink in
            let checked = LengthCheck(sink, length: length)
            try await produce(checked)
            guard checked.remaining.load(ordering: .relaxed) == 0 else {
                throw DirectError.wrongBodyLength(isLonger: false)
            }
        }
    }
}

private final class Collector: BodySink {
    let bytes = Mutex<[UInt8]>([])
    private let limit: Int

    init(limit: Int) { self.limit = limit }

    static func tooLarge(_ limit: Int) -> DirectError {
        DirectError(.bodyTooLarge, "the request's body is larger than \(limit) bytes")
    }

    func write(_ more: [UInt8]) async throws {
        guard !Task.isCancelled else { throw DirectError.cancelled }
        try bytes.withLock { bytes in
            guard more.count <= limit - bytes.count else { throw Self.tooLarge(limit) }
            bytes += more
        }
    }

    func setTrailers(_: HeaderFields) {}
}

private final class LengthCheck: BodySink {
    let remaining: Atomic<Int>
    private let sink: any BodySink

    init(_ sink: any BodySink, length: Int) {
        self.sink = sink
        remaining = Atomic(max(-1, length))
    }

    func write(_ bytes: [UInt8]) async throws {
        guard remaining.subtract(bytes.count, ordering: .relaxed).newValue >= 0 else {
            throw DirectError.wrongBodyLength(isLonger: true)
        }
        try await sink.write(bytes)
    }

    func setTrailers(_ trailers: HeaderFields) { sink.setTrailers(trailers) }
}

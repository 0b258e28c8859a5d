import DirectHTTPCore

/// The loop's end of a request's body. It holds the source to the length that the head announced.
struct Upload {
    struct Piece {
        let bytes: ArraySlice<UInt8>
        let isLast: Bool
    }

    private var pending: ArraySlice<UInt8>
    private var sourceHasEnded: Bool
    private var remaining: Int?
    private var begin: (@Sendable () -> UploadSource.Produce)?
    private var pipe: UploadPipe?
    private var producer: Task<Void, Never>?
    /// Whether the caller's code, not the peer, is what the upload waits for.
    var isStarved = false

    init(_ source: UploadSource, content: OutgoingHead.Content) {
        remaining = if case .length(let length) = content { length } else { nil }
        switch source {
        case .bytes(let bytes): (pending, sourceHasEnded, begin, pipe) = (bytes[...], true, nil, nil)
        case .producer(let begin): (pending, sourceHasEnded, self.begin, pipe) = ([], false, begin, UploadPipe())
        }
    }

    /// For the caller's task, whose task-local values the producer inherits. It reads nothing before the first `next`.
    mutating func startTask(onMore: @escaping @Sendable () -> Void) { producer = pipe?.start(onMore: onMore) }

    var isStreamed: Bool { pipe != nil }
    /// Known once the last piece has been taken.
    var trailers: HeaderFields? { pipe?.trailers }

    mutating func next(upTo count: Int) throws(DirectError) -> Piece? {
        while !sourceHasEnded, available == 0, let pipe {
            if let begin = begin.take() { pipe.source.fulfil(with: .success(begin())) }
            let (bytes, hasEnded) = try pipe.take()
            guard hasEnded || !bytes.isEmpty else { break }
            pending = pending.isEmpty ? bytes[...] : (Array(pending) + bytes)[...]
            sourceHasEnded = hasEnded
        }
        if let remaining, pending.count > remaining || (sourceHasEnded && pending.count < remaining) {
            throw .wrongBodyLength(isLonger: pending.count > remaining)
        }
        isStarved = available == 0 && !sourceHasEnded
        if isStarved { return nil }
        let bytes = pending.prefix(min(count, available))
        pending = pending.dropFirst(bytes.count)
        remaining? -= bytes.count
        return Piece(bytes: bytes, isLast: sourceHasEnded && pending.isEmpty)
    }

    /// The last byte of a stated length waits for the source to end. Otherwise a source that then fails, or goes on,
    /// would have left the server with what looks like a whole request.
    private var available: Int {
        !sourceHasEnded && pending.count == remaining ? max(0, pending.count - 1) : pending.count
    }

    /// Cancelling runs the handlers of the caller's sequence, so it waits until the loop is between two writes.
    func stop(on loop: EventLoop) {
        pipe?.close()
        if let producer { loop.submit { producer.cancel() } }
    }
}

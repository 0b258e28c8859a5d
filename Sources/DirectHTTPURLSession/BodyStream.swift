import Synchronization

/// Owns an `InputStream` and closes it.
///
/// Unchecked: one producer reads it, a piece at a time.
final class BodyStream: @unchecked Sendable {
    typealias Supplier = @Sendable () async throws -> BodyStream

    private static let pieceSize = 128 << 10

    private let stream: InputStream

    /// A stream that has been read would simply end, and an empty body would go out in silence.
    init(_ stream: InputStream) throws {
        guard [.notOpen, .opening, .open].contains(stream.streamStatus) else {
            throw DirectError(
                .requestBodyFailed, "the request's body stream has been used", advice: "Give each task a new stream.")
        }
        self.stream = stream
    }

    deinit { stream.close() }

    /// Nil at the end.
    func read() async throws -> [UInt8]? {
        try await BlockingWork.files.run { [self] in
            if stream.streamStatus == .notOpen { stream.open() }
            var piece = [UInt8](repeating: 0, count: Self.pieceSize)
            let count = stream.read(&piece, maxLength: Self.pieceSize)
            guard count >= 0 else { throw DirectError(.requestBodyFailed, "the request's body stream cannot be read") }
            if count == 0 { stream.close() }
            return count == 0 ? nil : Array(piece.prefix(count))
        }
    }
}

extension DirectRequest.Body {
    /// Each sending after the first needs a new stream.
    init(startingWith first: BodyStream, replacement: BodyStream.Supplier?) {
        let unused = Mutex<BodyStream?>(first)
        self.init(length: nil, isReplayable: replacement != nil) { pipe in
            var stream = unused.withLock { $0.take() }
            if stream == nil { stream = try await replacement?() }
            guard let stream else { throw DirectError(.requestBodyFailed, "the request's body stream has been used") }
            while let piece = try await stream.read() { try await pipe.write(piece) }
        }
    }
}

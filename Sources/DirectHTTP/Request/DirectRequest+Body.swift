import Synchronization

extension DirectRequest {
    /// A request's body. All but a one-time sequence can be sent again after a redirect or a lost connection.
    ///
    ///     request.body = try .file("report.pdf")
    public struct Body: Sendable {
        private final class UseOnce: Sendable {
            let isUsed = Atomic(false)
        }

        private static let filePieceSize = 256 << 10

        /// The size in bytes, if it is known. Without one, HTTP/1.1 sends the body in chunks.
        public let length: Int?
        /// Sent unless the request has a `Content-Type` of its own.
        package var contentType: String?
        var hasTrailers = false
        package let source: UploadSource
        private let useOnce: UseOnce?

        @usableFromInline init(bytes: [UInt8]) { (length, source, useOnce) = (bytes.count, .bytes(bytes), nil) }

        package init(length: Int?, isReplayable: Bool, produce: @escaping UploadSource.Produce) {
            let useOnce = isReplayable ? nil : UseOnce()
            self.length = length
            self.useOnce = useOnce
            let produce = length.map { Self.holding(produce, toLength: $0) } ?? produce
            source = .producer {
                guard useOnce?.isUsed.exchange(true, ordering: .relaxed) == true else { return produce }
                // A used-up sequence would simply end, and an empty body would go out in silence.
                return { _ in
                    throw DirectError(
                        .requestBodyFailed, "the request's body can be read only once, and has been",
                        setting: .replayableBody)
                }
            }
        }

        /// Bytes in memory.
        @inlinable public static func bytes(_ bytes: some Sequence<UInt8>) -> Body {
            Body(bytes: Array(bytes))
        }

        /// A copy of the span's bytes.
        public static func bytes(_ span: Span<UInt8>) -> Body { span.withUnsafeBufferPointer { bytes($0) } }

        /// A copy of the span's bytes.
        public static func bytes(_ span: RawSpan) -> Body { span.withUnsafeBytes { bytes($0) } }

        /// Text, as UTF-8.
        public static func text(_ text: String) -> Body { bytes(text.utf8) }

        /// A file, which is opened now and read as it is sent. A pipe or a device can be sent only once.
        /// `/dev/stdin` is read from where it stands.
        ///
        /// With a `range`, only those bytes are sent. It is an error unless a regular file has them all.
        public static func file(_ path: String, range: Range<Int>? = nil) throws(DirectError) -> Body {
            func failure(_ predicate: String) -> DirectError {
                DirectError(.requestBodyFailed, "the file \"\(path.printable)\" \(predicate)")
            }
            let size: Int?
            do throws(SystemError) {
                let file = try File(reading: path)
                guard let range else { return try rest(of: file) }
                size = try file.unreadRange?.upperBound
                if let size, range.lowerBound >= 0, range.upperBound <= size {
                    return reading(file, from: range.lowerBound, length: range.count)
                }
            } catch {
                throw failure("cannot be read: \(error)")
            }
            throw failure(
                size.map { "has \($0) bytes, and the range is not within them" }
                    ?? "is not regular, so it has no ranges")
        }

        package static func rest(of file: File) throws(SystemError) -> Body {
            let range = try file.unreadRange
            let start = range?.lowerBound
            // Files under /proc claim to be empty and are not.
            if range?.isEmpty == true, try file.read(upTo: 1, at: start).isEmpty { return bytes([]) }
            return reading(file, from: start, length: range?.isEmpty == false ? range?.count : nil)
        }

        /// Without a `start`, the file is read from where it stands, and only once.
        private static func reading(_ file: File, from start: Int?, length: Int?) -> Body {
            Body(length: length, isReplayable: start != nil) { pipe in
                var sent = 0
                while sent < length ?? .max {
                    let count = min(filePieceSize, (length ?? .max) - sent)
                    let offset = start.map { $0 + sent }
                    let piece: [UInt8]
                    do { piece = try await BlockingWork.files.run { try file.read(upTo: count, at: offset) } } catch let
                        error as SystemError
                    {
                        throw DirectError(.requestBodyFailed, "the request's body failed: \(error)")
                    }
                    guard !piece.isEmpty else { return }
                    try await pipe.write(piece)
                    sent += piece.count
                }
            }
        }

        /// One body after another.
        package static func joined(_ pieces: [Body]) -> Body {
            let length = pieces.reduce(0 as Int?) { sum, piece in
                guard let sum, let length = piece.length, case (let total, false) = sum.addingReportingOverflow(length)
                else { return nil }
                return total
            }
            return Body(length: length, isReplayable: pieces.allSatisfy(\.isReplayable)) { pipe in
                for piece in pieces { try await piece.source.write(to: pipe) }
            }
        }

        /// Chunks from a sequence that can be read once. It is read only as fast as the server takes them.
        public static func stream<Chunks: AsyncSequence & Sendable>(_ chunks: Chunks, length: Int? = nil) -> Body
        where Chunks.Element: Sequence<UInt8> {
            Body(length: length, isReplayable: false) { try await $0.write(contentsOf: chunks) }
        }

        /// Chunks from a sequence that `makeChunks` starts anew each time the body is sent.
        public static func replayableStream<Chunks: AsyncSequence & SendableMetatype>(
            length: Int? = nil, _ makeChunks: @escaping @Sendable () -> Chunks
        ) -> Body where Chunks.Element: Sequence<UInt8> {
            Body(length: length, isReplayable: true) { try await $0.write(contentsOf: makeChunks()) }
        }

        /// Whether the body can be read and sent more than once.
        public var isReplayable: Bool { useOnce == nil }
        package var canBeSent: Bool { useOnce?.isUsed.load(ordering: .relaxed) != true }
    }
}

extension BodySink {
    fileprivate func write<Chunks: AsyncSequence>(contentsOf chunks: Chunks) async throws
    where Chunks.Element: Sequence<UInt8> {
        for try await chunk in chunks { try await write(Array(chunk)) }
    }
}

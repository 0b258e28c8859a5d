import Foundation
import FoundationNetworking
import Synchronization

extension DirectRequest.Body {
    /// The body of an upload task, or else of the request. Nil if there is none.
    init?(of request: URLRequest, upload: TaskInternals.Upload?, link: TaskLink) async throws {
        switch upload {
        case .data(let data):
            self = .bytes(
                data.regions.reduce(into: [UInt8]()) { bytes, region in region.withUnsafeBytes { bytes += $0 } })
        case .file(let url):
            guard url.isFileURL else { throw DirectError(.requestBodyFailed, "the file to upload needs a file URL") }
            self = try .file(url.path)
        case .streamFromDelegate:
            self.init(startingWith: try await BodyStream.fromDelegate(link), link: link)
        case nil:
            if let stream = request.httpBodyStream {
                self.init(startingWith: try BodyStream(stream), link: link)
            } else if let data = request.httpBody, !data.isEmpty {
                self = .bytes(data)
            } else {
                return nil
            }
        }
    }

    /// Each sending after the first needs a new stream from the delegate.
    private init(startingWith first: BodyStream, link: TaskLink) {
        let unused = Mutex<BodyStream?>(first)
        self.init(length: nil, isReplayable: link.streamSupplier != nil) { pipe in
            var stream = unused.withLock { $0.take() }
            if stream == nil { stream = try await BodyStream.fromDelegate(link) }
            while let piece = try await stream?.read() { try await pipe.write(piece) }
        }
    }
}

/// Owns an `InputStream` and closes it.
///
/// Unchecked: one producer reads it, a piece at a time.
private final class BodyStream: @unchecked Sendable {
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

    static func fromDelegate(_ link: TaskLink) async throws -> BodyStream {
        let missing = DirectError(
            .requestBodyFailed, "the request needs a body stream and no delegate gave one",
            advice: "Implement urlSession(_:task:needNewBodyStream:).")
        guard let delegate = link.streamSupplier else { throw missing }
        let answer: Result<BodyStream, any Error> = try await link.askDelegate { reply in
            delegate.urlSession(link.session, task: link.task) { stream in
                reply(stream.map { stream in Result { try BodyStream(stream) } } ?? .failure(missing))
            }
        }
        return try answer.get()
    }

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

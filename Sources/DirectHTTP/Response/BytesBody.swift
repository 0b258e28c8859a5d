import Synchronization

/// A body that is already in memory.
final class BytesBody: BodySource {
    let summary: BodySummary
    /// Nil once closed.
    private let unread: Mutex<[UInt8]?>

    init(_ bytes: [UInt8], trailers: HeaderFields = [:]) {
        var summary = BodySummary()
        summary.trailers = trailers
        summary.endedAt = .now
        self.summary = summary
        unread = Mutex(bytes)
    }

    func next() async throws -> [UInt8]? {
        guard let bytes = unread.withLock({ exchange(&$0, with: $0.map { _ in [] }) }) else {
            throw DirectError.bodyClosed
        }
        return bytes.isEmpty ? nil : bytes
    }

    func close() { unread.withLock { $0 = nil } }
}

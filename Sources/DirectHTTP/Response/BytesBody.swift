import Synchronization

/// A body that is already in memory.
final class BytesBody: BodySource {
    let summary: BodySummary
    /// Nil once closed.
    private let unread: Mutex<[UInt8]?>

    init(_ bytes: [UInt8]) {
        var summary = BodySummary()
        summary.metrics.decodedByteCount = bytes.count
        summary.endedAt = .now
        self.summary = summary
        unread = Mutex(bytes)
    }

    init(_ body: BytesBody, replacing original: BodySummary) {
        var summary = original
        summary.endedAt = summary.endedAt ?? .now
        self.summary = summary
        unread = Mutex(body.unread.withLock { $0 })
    }

    func next() async throws -> [UInt8]? {
        guard let bytes = unread.withLock({ exchange(&$0, with: $0.map { _ in [] }) }) else {
            throw DirectError.bodyClosed
        }
        return bytes.isEmpty ? nil : bytes
    }

    func close() { unread.withLock { $0 = nil } }
}

import Synchronization

extension CacheEntry {
    static let pieceSize = 256 << 10

    /// The body, or a part of it, piece by piece. `metrics` are those of the exchange that validated the entry.
    func body(range: Range<Int>? = nil, metrics: ExchangeMetrics = ExchangeMetrics()) -> LocalBody {
        var unread = range ?? 0..<length
        return LocalBody(isWhole: true, trailers: record.trailers, metrics: metrics) {
            defer { unread = unread.dropFirst(Self.pieceSize) }
            return unread.isEmpty ? nil : try await read(unread.prefix(Self.pieceSize))
        }
    }
}

/// Copies a body into the cache as it is read. Only one that is read to its proper end is stored.
final class StoringBody: BodySource {
    private let source: any BodySource
    private let record: CacheRecord
    /// Taken out for each read, so that it is gone after a failure.
    private let progress: Mutex<(writer: any CacheWriter, room: Int)?>

    init(_ source: any BodySource, record: CacheRecord, writer: any CacheWriter, largest: Int) {
        self.source = source
        self.record = record
        progress = Mutex((writer, largest))
    }

    var summary: BodySummary { source.summary }

    func next() async throws -> [UInt8]? {
        guard let (writer, room) = progress.withLock({ $0.take() }) else { return try await source.next() }
        guard let chunk = try await source.next() else {
            var record = record
            record.trailers = summary.trailers
            if !summary.metrics.endedWithoutCloseNotify { await writer.commit(record) }
            return nil
        }
        if chunk.count <= room, await writer.append(chunk) { progress.withLock { $0 = (writer, room - chunk.count) } }
        return chunk
    }

    func close() { close(after: nil) }

    func close(after error: (any Error)?) {
        progress.withLock { $0 = nil }
        source.close(after: error)
    }
}

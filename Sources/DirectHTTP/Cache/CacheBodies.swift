import Synchronization

/// A body, or a part of one, read from the cache piece by piece.
final class StoredBody: BodySource {
    static let pieceSize = 256 << 10

    let summary: BodySummary
    private let entry: CacheEntry
    /// Nil once closed.
    private let unread: Mutex<Range<Int>?>

    /// `metrics` are those of the exchange that validated the entry, if there was one.
    init(_ entry: CacheEntry, range: Range<Int>, metrics: ExchangeMetrics) {
        var summary = BodySummary()
        summary.metrics = metrics
        summary.trailers = entry.record.trailers
        summary.endedAt = .now
        self.summary = summary
        self.entry = entry
        unread = Mutex(range)
    }

    func next() async throws -> [UInt8]? {
        let piece: Range<Int>? = unread.withLock { unread in
            defer { unread = unread?.dropFirst(Self.pieceSize) }
            return unread?.prefix(Self.pieceSize)
        }
        guard let piece else { throw DirectError.bodyClosed }
        return piece.isEmpty ? nil : try await entry.read(piece)
    }

    func close() { unread.withLock { $0 = nil } }
}

/// Copies a body into the cache as it is read. Only one that is read to its proper end is stored.
final class StoringBody: BodySource {
    private let source: any BodySource
    private let record: CacheRecord
    /// Taken out for each read, so that it is gone after a failure.
    private let progress: Mutex<(writer: any CacheWriter, room: Int)?>
    private let isBeingRead = Atomic(false)

    init(_ source: any BodySource, record: CacheRecord, writer: any CacheWriter, largest: Int) {
        self.source = source
        self.record = record
        progress = Mutex((writer, largest))
    }

    var summary: BodySummary { source.summary }

    func next() async throws -> [UInt8]? {
        guard !isBeingRead.exchange(true, ordering: .acquiring) else { throw DirectError.secondReader }
        defer { isBeingRead.store(false, ordering: .releasing) }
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

    func close() {
        progress.withLock { $0 = nil }
        source.close()
    }
}

import DirectHTTPCore

/// What a body's reader learns besides its bytes. Final once the body has ended.
package struct BodySummary: Sendable {
    package var metrics = ExchangeMetrics()
    package var trailers = HeaderFields()
    package var endedAt: Instant?

    package init() {}
}

/// A response's body as it came, read by one task: from the network, the cache or an interceptor.
package protocol BodySource: AnyObject, Sendable {
    var summary: BodySummary { get }

    /// The next bytes, never empty, or nil at the end.
    func next() async throws -> [UInt8]?
    /// All that is left. `progress` hears how much of that has come while it is awaited.
    func collect(upTo limit: Int, progress: ((Int) -> Void)?) async throws -> [UInt8]
    /// All that is left, without suspending, if the body has ended well and is within the limit, as a small one usually has.
    func takeIfWhole(upTo limit: Int) -> [UInt8]?
    /// Frees whatever the body holds. Reading afterwards fails.
    func close()
    /// Closes it, and tells whoever waits for its end why it was not read.
    func close(after error: (any Error)?)
}

extension BodySource {
    package func takeIfWhole(upTo _: Int) -> [UInt8]? { nil }

    package func close(after _: (any Error)?) { close() }

    package func collect(upTo limit: Int, progress: ((Int) -> Void)?) async throws -> [UInt8] {
        var body: [UInt8] = []
        while let chunk = try await next() {
            try body.gather(chunk, upTo: limit)
            progress?(body.count)
        }
        return body
    }
}

extension [UInt8] {
    /// Grows through halves of `limit`, so that the old bytes and their copy are never more than `limit` together.
    /// Plain doubling can make them twice that.
    mutating func makeRoom(for extra: Int, within limit: Int) {
        guard extra > capacity - count else { return }
        var size = limit
        while size / 2 >= count + extra { size /= 2 }
        reserveCapacity(size)
    }

    /// Adds a chunk to a body that is being collected.
    package mutating func gather(_ chunk: [UInt8], upTo limit: Int, expecting size: Int = 0) throws(DirectError) {
        guard chunk.count <= limit - count else { throw .bodyTooLarge(limit) }
        guard !isEmpty else {
            self = chunk
            return
        }
        reserveCapacity(Swift.min(size, limit))
        makeRoom(for: chunk.count, within: limit)
        self += chunk
    }
}

extension DirectError {
    package static func bodyTooLarge(_ limit: Int) -> DirectError {
        DirectError(
            .bodyTooLarge, "the body is larger than \(limit) bytes",
            setting: .maxBodyBytes, phase: .body)
    }

    package static var secondReader: DirectError {
        DirectError(
            .bodyUnavailable, "the body already has a reader",
            advice: "Keep to one iterator. An interceptor that reads a body must return a new response with the bytes.",
            phase: .body)
    }

    package static var bodyClosed: DirectError {
        DirectError(
            .bodyUnavailable, "the body was read after it had been closed",
            advice: "Read it inside the closure given to stream, or use open.", phase: .body)
    }
}

import DirectHTTPCore

/// What a body's reader learns besides its bytes. Final once the body has ended.
package struct BodySummary: Sendable {
    package var metrics = RequestMetrics()
    package var trailers = HeaderFields()
    package var endedAt: Instant?

    package init() {}
}

/// A response's body, read by one task. Stages that change a body wrap the source below them.
package protocol BodySource: AnyObject, Sendable {
    var summary: BodySummary { get }

    /// The next bytes, never empty, or nil at the end.
    func next() async throws -> [UInt8]?
    /// All that is left.
    func collect(upTo limit: Int) async throws -> [UInt8]
    /// The same without suspending, if the body has ended well and is within the limit, as a small one usually has.
    func takeIfWhole(upTo limit: Int) -> ([UInt8], BodySummary)?
    /// Frees whatever the body holds. Reading afterwards fails.
    func close()
}

extension BodySource {
    package func takeIfWhole(upTo _: Int) -> ([UInt8], BodySummary)? { nil }

    package func collect(upTo limit: Int) async throws -> [UInt8] { try await Self.gather(upTo: limit, from: next) }

    package static func gather(upTo limit: Int, expecting size: Int = 0, from next: () async throws -> [UInt8]?)
        async throws -> [UInt8]
    {
        var body: [UInt8] = []
        while let chunk = try await next() {
            guard chunk.count <= limit - body.count else { throw DirectError.bodyTooLarge(limit) }
            guard !body.isEmpty else {
                body = chunk
                continue
            }
            body.reserveCapacity(min(size, limit))
            body.makeRoom(for: chunk.count, within: limit)
            body += chunk
        }
        return body
    }
}

extension DirectError {
    package static func bodyTooLarge(_ limit: Int) -> DirectError {
        DirectError(
            .bodyTooLarge, "the body is larger than \(limit) bytes",
            advice: "Raise options.maxBodyBytes, or stream the response.", phase: .body)
    }

    package static var secondReader: DirectError {
        DirectError(
            .bodyUnavailable, "the body already has a reader",
            advice: "Keep to one iterator. An interceptor that reads a body must return a new response with the bytes.",
            phase: .body)
    }

    package static var bodyClosed: DirectError {
        DirectError(
            .bodyUnavailable, "the body was read after its scope had ended",
            advice: "Read it inside the closure given to stream.", phase: .body)
    }
}

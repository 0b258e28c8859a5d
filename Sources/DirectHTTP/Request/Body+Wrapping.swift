extension DirectRequest.Body {
    /// Where a `wrapped` body's bytes go.
    public struct Writer: ~Copyable {
        fileprivate let sink: any BodySink
        fileprivate let hasTrailers: Bool

        /// Sends more of the body. It waits while the server is slow.
        public func write(_ bytes: [UInt8]) async throws { try await sink.write(bytes) }

        /// Sets the trailers that follow the last byte, in place of any that the original body has.
        public func setTrailers(_ trailers: HeaderFields) throws(DirectError) {
            guard hasTrailers else {
                throw DirectError(.requestBodyFailed, "trailers need a body that was wrapped with hasTrailers")
            }
            try trailers.checkForSendingAsTrailers()
            sink.setTrailers(trailers)
        }
    }

    /// Reads the body as chunks that are never empty, as a checksum of a large file needs. A body that `isReplayable`
    /// stays sendable, and any other is used up.
    public func forEachChunk(
        isolation: isolated (any Actor)? = #isolation, _ read: ([UInt8]) async throws -> Void
    ) async throws {
        try await lendChunks(isolation: isolation) {
            // Naming it keeps this closure on the caller's actor.
            _ = isolation
            try await read($0)
        }
    }

    /// Swift 6.2 crashes on `withoutActuallyEscaping` of an async closure that is not `@concurrent`.
    private func lendChunks(isolation: isolated (any Actor)?, to read: @concurrent ([UInt8]) async throws -> Void)
        async throws
    {
        try await withoutActuallyEscaping(read) { read in
            // Naming it keeps this closure on the caller's actor.
            _ = isolation
            try await source.write(to: ClosureSink(onWrite: read))
        }
    }

    /// Reads the whole body and leaves it sendable, as a signer needs. It is an error if the body is larger than
    /// `limit` bytes, or is not replayable; such a body is left unread.
    public func collect(upTo limit: Int) async throws -> [UInt8] {
        guard isReplayable else {
            throw DirectError(
                .requestBodyFailed, "the request's body can be read only once, so it cannot be collected",
                setting: .replayableBody)
        }
        var tooLarge: DirectError { DirectError(.bodyTooLarge, "the request's body is larger than \(limit) bytes") }
        guard length ?? 0 <= limit else { throw tooLarge }
        var bytes: [UInt8] = []
        try await forEachChunk { chunk in
            guard chunk.count <= limit - bytes.count else { throw tooLarge }
            bytes += chunk
        }
        return bytes
    }

    /// A body that `produce` makes from this one while it is sent, such as one with a signature on each chunk. It runs
    /// anew for each sending. The new body keeps this one's content type and trailers, and is replayable if this one is.
    ///
    ///     request.body = request.body?.wrapped(length: nil, hasTrailers: true) { original, writer in
    ///         var count = 0
    ///         try await original.forEachChunk { chunk in
    ///             count += chunk.count
    ///             try await writer.write(chunk)
    ///         }
    ///         try writer.setTrailers(["X-Count": "\(count)"])
    ///     }
    ///
    /// - Parameters:
    ///   - length: How many bytes will be written, or nil if that is not known.
    ///   - hasTrailers: Whether `produce` sets trailers. On HTTP/1.1 the body then goes in chunks.
    ///   - produce: Reads the original body and writes the new one.
    /// - Returns: The new body.
    public func wrapped(
        length: Int?, hasTrailers: Bool = false,
        _ produce: @escaping @Sendable (_ original: Self, _ writer: borrowing Writer) async throws -> Void
    ) -> Self {
        let hasTrailers = hasTrailers || self.hasTrailers
        var body = Self(length: length, isReplayable: isReplayable) { sink in
            // Its trailers go straight on, whoever reads its bytes.
            let original = Self(length: self.length, isReplayable: isReplayable) { reader in
                try await source.write(to: ClosureSink(trailersTo: sink) { try await reader.write($0) })
            }
            try await produce(original, Writer(sink: sink, hasTrailers: hasTrailers))
        }
        body.contentType = contentType
        body.hasTrailers = hasTrailers
        return body
    }

    /// This body, followed by trailers. `makeTrailers` runs after its last byte each time it is sent, so they can
    /// hold a checksum. On HTTP/1.1 the body goes in chunks.
    ///
    ///     request.body = try .file("report.pdf").withTrailers { ["X-Trace": currentTrace()] }
    public func withTrailers(_ makeTrailers: @escaping @Sendable () async throws -> HeaderFields) -> Self {
        wrapped(length: length, hasTrailers: true) { original, writer in
            try await original.source.write(to: writer.sink)
            try writer.setTrailers(await makeTrailers())
        }
    }

    /// How the head frames it. Only chunks leave room for trailers.
    var content: OutgoingHead.Content { hasTrailers ? .unknownLength : length.map { .length($0) } ?? .unknownLength }

    /// No head does that for a part of a form, or for a body in chunks.
    static func holding(_ produce: @escaping UploadSource.Produce, toLength length: Int) -> UploadSource.Produce {
        { sink in
            var remaining = max(-1, length)
            try await produce(
                ClosureSink(trailersTo: sink) { bytes in
                    guard bytes.count <= remaining else { throw DirectError.wrongBodyLength(isLonger: true) }
                    remaining -= bytes.count
                    try await sink.write(bytes)
                })
            guard remaining == 0 else { throw DirectError.wrongBodyLength(isLonger: false) }
        }
    }
}

/// Unchecked: a producer writes from its own task, one piece after another, and keeps no sink when it returns.
private struct ClosureSink: BodySink, @unchecked Sendable {
    var trailersTo: (any BodySink)?
    let onWrite: ([UInt8]) async throws -> Void

    func write(_ bytes: [UInt8]) async throws {
        guard !Task.isCancelled else { throw DirectError.cancelled }
        if !bytes.isEmpty { try await onWrite(bytes) }
    }

    func setTrailers(_ trailers: HeaderFields) { trailersTo?.setTrailers(trailers) }
}

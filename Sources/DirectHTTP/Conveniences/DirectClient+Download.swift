extension DirectClient {
    /// Streams a response's body to a file, which appears, or is replaced, only when the body is whole.
    ///
    /// An existing file keeps its mode, owner, attributes and links. A status outside 200 to 299 is an error and
    /// writes nothing, and keeps the answer in its `response`. So is a 206 with any part but the one that `Range`
    /// asked for, with several parts, or with a compressed part while `decodesContent` is on. The response that is
    /// returned has an empty body.
    @discardableResult public func download(_ request: DirectRequest, to path: String) async throws -> DirectResponse {
        @Sendable func onDisk<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
            do { return try await BlockingWork.files.run(work) } catch let error as SystemError {
                throw DirectError.file(path, "cannot be written: \(error)")
            }
        }
        return try await withCall(.streamed, request) { call, engine in
            let settings = Settings(request: request.ownOptions, client: engine.options)
            let permit = try await permitForFile(under: settings)
            let file = try await onDisk {
                defer { permit.release() }
                return try AtomicReplacementFile(at: path)
            }
            let rewind = { (try? await onDisk(file.rewind)) == true ? request : nil }
            return try await call.perform(request, in: engine, rewind: rewind) { head, body in
                do {
                    try head.validated().checkRange(request.headerFields["range"], decodes: settings.decodesContent)
                    for try await chunk in body { try await onDisk { try file.write(chunk) } }
                    try await onDisk { try file.commit() }
                } catch {
                    throw body.reader.explain(await body.adding(to: error, after: head))
                }
                return body.reader.response(head, [])
            }
        }
    }

    private func permitForFile(under settings: Settings) async throws -> DescriptorBudget.Permit {
        let limit = min(settings.totalTimeout, settings.queueTimeout.map(Interval.init) ?? .forever)
        return try await DescriptorBudget.shared.permit(
            for: .file, until: .now + limit, standstill: configuration.connections.queueStandstill,
            shutdown: engine.closed)
    }
}

extension ResponseHead {
    /// Keeps a 206 from being saved unless its body is just the bytes that were `asked` for in `Range`. A caller who
    /// `decodes` expects no compressed bytes.
    package func checkRange(_ asked: String?, decodes: Bool) throws(DirectError) {
        guard status.code == 206 else { return }
        func refusal(_ body: String) -> DirectError {
            explain(DirectError(.unexpectedStatus, "the server answered 206 with \(body)"))
        }
        // Ranges count coded bytes (RFC 9110, section 14.1.2).
        if decodes, ContentCoding.isNamed(in: headerFields) {
            throw refusal("a part of a compressed body, which cannot be decompressed on its own")
        }
        let isSeveral = asked?.contains(",") == true
        if isSeveral, headerFields["content-type"]?.asciiLowercased.hasPrefix("multipart/byteranges") == true {
            throw refusal("several parts, which make no file, so ask for one range at a time")
        }
        let numbers = (headerFields.rawValues("content-range").first ?? []).split { $0.isOne(of: " =-/") }
            .dropFirst().map(\.decimalValue)
        guard numbers.count == 3, let first = numbers[0], let last = numbers[1], first <= last,
            let length = numbers[2] ?? (asked == nil || isSeveral ? nil : last + 1),
            ByteRange.span(of: asked ?? "bytes=0-", length: length) == first..<last + 1
        else { throw refusal("a part that was not asked for") }
    }
}

import DirectHTTP

/// `-C`: asks for the rest of a download, and lets nothing else be appended to it.
///
/// The request overlaps what is saved, which shows whether the server's copy still has those bytes. A validator could
/// not: none is kept between runs, and that of a growing log changes although its start does not.
struct Resumption {
    static let overlapBytes = 4096

    private var offset = 0
    /// The saved bytes that the body has yet to repeat, and how many bytes come before them.
    private var overlap: ArraySlice<UInt8> = []
    private var bytesBeforeOverlap = 0
    /// That of the bytes which this run has saved, so that a retry adds none of another version.
    private var validator: String?

    /// How much of the body is saved already.
    var repeatedBytes: Int { bytesBeforeOverlap + overlap.count }

    mutating func ask(from offset: Int, after tail: [UInt8], in request: inout DirectRequest) {
        (self.offset, overlap, bytesBeforeOverlap) = (offset, tail.suffix(offset), 0)
        guard offset > 0 else { return }
        request.headerFields["Range"] = "bytes=\(offset - overlap.count)-"
        if let validator { request.headerFields["If-Range"] = validator }
    }

    /// Returns false if the download was complete already.
    mutating func accept(_ head: ResponseHead, to request: DirectRequest) throws(Failure) -> Bool {
        let headers = head.headerFields
        let current = headers["etag"].flatMap { $0.hasPrefix("W/") ? nil : $0 } ?? headers["last-modified"]
        let decodes = request.options.decodesContent == true
        switch head.status.code {
        case 416 where offset > 0:
            // Decompressed bytes can outnumber the server's long before they are complete.
            guard overlap.isEmpty, headers["content-range"]?.hasSuffix("/\(offset)") ?? !decodes else {
                throw refusal("the server's copy is shorter" + (decodes ? ", or is compressed" : ""))
            }
            return false
        case 206:
            do { try head.checkRange(request.headerFields["range"], decodes: decodes) } catch {
                throw refusal(error.reason)
            }
            // Not every server obeys `If-Range`.
            guard validator == nil || current == nil || current == validator else {
                throw refusal("the server's copy has changed")
            }
        case 200..<300 where offset > 0:
            guard validator == nil, headers["content-length"] == "\(offset)" else {
                throw refusal("the server sent the whole, so it has no ranges or has changed")
            }
            guard !overlap.isEmpty else { return false }
            bytesBeforeOverlap = offset - overlap.count
        case 200..<300: break
        case 304: return false
        default:
            throw Failure(exitCode: offset > 0 ? 33 : 22, "The server answered \(head.status), which -C does not save.")
        }
        validator = offset > 0 ? current ?? validator : current
        return true
    }

    /// The part of the body's next chunk that is not saved yet.
    mutating func newBytes(in chunk: [UInt8]) throws(Failure) -> [UInt8] {
        guard repeatedBytes > 0 else { return chunk }
        let rest = chunk.dropFirst(bytesBeforeOverlap)
        let count = min(rest.count, overlap.count)
        guard rest.starts(with: overlap.prefix(count)) else { throw refusal("the server's copy has changed") }
        bytesBeforeOverlap -= chunk.count - rest.count
        overlap.removeFirst(count)
        return Array(rest.dropFirst(count))
    }

    func checkEnd() throws(Failure) {
        guard overlap.isEmpty else { throw refusal("the server's copy is shorter") }
    }

    private func refusal(_ reason: String) -> Failure {
        Failure(exitCode: 33, "Cannot resume at byte \(offset): \(reason).")
    }
}

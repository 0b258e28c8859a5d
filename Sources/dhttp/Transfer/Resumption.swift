import DirectHTTP

/// `-C`: asks for the rest of a download, and lets nothing else be appended to it.
struct Resumption {
    /// That of the bytes which this run has saved, so that a retry adds none of another version.
    private var validator: String?

    func ask(from offset: Int, in request: inout DirectRequest) {
        guard offset > 0 else { return }
        request.headerFields["Range"] = "bytes=\(offset)-"
        if let validator { request.headerFields["If-Range"] = validator }
    }

    /// Returns false if the download was complete already.
    mutating func accept(_ head: ResponseHead, to request: DirectRequest, from offset: Int) throws(Failure) -> Bool {
        func refusal(_ reason: String) -> Failure {
            Failure(exitCode: 33, "Cannot resume at byte \(offset): \(reason).")
        }
        let headers = head.headerFields
        let current = headers["etag"].flatMap { $0.hasPrefix("W/") ? nil : $0 } ?? headers["last-modified"]
        let decodes = request.options.decodesContent == true
        switch head.status.code {
        case 416 where offset > 0:
            // Decompressed bytes can outnumber the server's long before they are complete.
            guard headers["content-range"]?.hasSuffix("/\(offset)") ?? !decodes else {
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
            return false
        case 200..<300: break
        case 304: return false
        default:
            throw Failure(exitCode: offset > 0 ? 33 : 22, "The server answered \(head.status), which -C does not save.")
        }
        validator = offset > 0 ? current ?? validator : current
        return true
    }
}

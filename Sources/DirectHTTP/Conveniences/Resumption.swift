/// Asks for the rest of a download, and lets nothing else be appended to it. `download` and `dhttp -C` both use it.
///
/// The request has `If-Range`, and also overlaps what is saved, which shows whether the server's copy still has those
/// bytes. The command needs that: it keeps no validator between runs, and that of a growing log changes all the time.
package struct Resumption {
    package struct Refusal: Error {
        package let reason: String
    }

    /// What the responses so far have said of the saved bytes.
    private struct Version {
        let validator: String?
        /// Whether the validator changes with every byte (RFC 9110, sections 8.8.2.2 and 13.1.5).
        let isStrong: Bool
        let etag: String?
        /// Validators hold only within one resource, and a redirect may lead to another.
        let path: String
        let coding: [String]
        let length: Int?

        init(of head: ResponseHead) {
            let headers = head.headerFields
            (etag, path) = (headers["etag"], head.url.path)
            let strongTag = etag.flatMap { $0.hasPrefix("W/") ? nil : $0 }
            let dates = ["last-modified", "date"].compactMap { headers[$0].flatMap(HTTPDate.parse) }
            validator = strongTag ?? headers["last-modified"]
            isStrong = strongTag != nil || (etag == nil && dates.count == 2 && dates[0] < dates[1])
            coding = ContentCoding.isNamed(in: headers) ? headers.tokens("content-encoding") : []
            length = head.status.code == 206 ? head.contentRange?.length : headers["content-length"]?.utf8.decimalValue
        }
    }

    package static let overlapBytes = 4096

    /// How many bytes are saved.
    package private(set) var offset: Int
    /// A range counts compressed bytes, so `offset` then tells the server nothing.
    package private(set) var holdsDecodedBytes = false
    /// The last of the saved bytes.
    private var tail: [UInt8]
    private var version: Version?
    /// The part of the resource that the caller's own `Range` has chosen.
    private var part: Range<Int>?
    /// The saved bytes that the body has yet to repeat, and how many bytes come before them.
    private var overlap: ArraySlice<UInt8> = []
    private var bytesBeforeOverlap = 0
    /// Where the current response has to end, if that is known.
    private var end: Int?
    /// Where the current response began, if it is a rest and nothing tells the length of the whole.
    private var startOfOpenRest: Int?
    private var furthestOffset: Int
    /// A download that starts over can make progress again, though not for ever.
    private var freshStartsLeft = 3

    package init(offset: Int = 0, tail: [UInt8] = []) {
        (self.offset, self.tail, furthestOffset) = (offset, tail, offset)
    }

    /// Whether a server that obeys `If-Range` cannot send the rest of another version.
    var hasStrongValidator: Bool { version?.isStrong == true }
    /// How much of the body is saved already.
    package var repeatedBytes: Int { bytesBeforeOverlap + overlap.count }

    /// A server that states no length may send a part of the rest. Only a rest with no new byte shows the end then.
    package var mayHaveMore: Bool { offset > startOfOpenRest ?? .max }

    /// For when the saved bytes have been discarded.
    package mutating func startOver() {
        let (furthest, left) = (furthestOffset, freshStartsLeft)
        self = Resumption()
        (furthestOffset, freshStartsLeft) = left > 0 ? (0, left - 1) : (furthest, 0)
    }

    /// The caller's request, changed to ask only for the rest.
    package mutating func askForRest(_ request: DirectRequest) -> DirectRequest {
        (overlap, bytesBeforeOverlap, startOfOpenRest) = (tail[...], 0, nil)
        guard offset > 0 else { return request }
        var request = request
        request.headerFields["Range"] = rest
        if let validator = version?.validator { request.headerFields["If-Range"] = validator }
        return request
    }

    private var rest: String {
        "bytes=\((part?.lowerBound ?? 0) + offset - tail.count)-\(part.map { String($0.upperBound - 1) } ?? "")"
    }

    package mutating func restart(_ request: DirectRequest) -> Restart {
        defer { furthestOffset = max(furthestOffset, offset) }
        return Restart(askForRest(request), renewsRetries: offset > furthestOffset)
    }

    /// For a status from 200 to 299, or 416 to a request for the rest. Returns false if the download was complete already.
    package mutating func accept(_ head: ResponseHead, _ body: StreamedBody, to request: DirectRequest, decodes: Bool)
        throws(Refusal) -> Bool
    {
        let (headers, sent) = (head.headerFields, Version(of: head))
        if head.status.code == 416 {
            // Decompressed bytes can outnumber the server's long before they are complete.
            guard overlap.isEmpty, headers["content-range"]?.hasSuffix("/\(offset)") ?? !decodes else {
                throw Refusal(reason: "the server's copy is shorter" + (decodes ? ", or is compressed" : ""))
            }
            return false
        }
        if head.status.code == 206 {
            let asked = offset > 0 ? rest : request.headerFields["range"]
            do { try head.checkRange(asked, decodes: decodes) } catch { throw Refusal(reason: error.reason) }
            try checkSameVersion(sent)
            if offset == 0 { part = head.contentRange?.bytes }
        } else if offset > 0 {
            guard version?.validator == nil, sent.length == offset else {
                throw Refusal(reason: "the server sent the whole, so it has no ranges or has changed")
            }
            guard !overlap.isEmpty else { return false }
            bytesBeforeOverlap = offset - overlap.count
        }
        if offset == 0 || version?.validator == nil { version = sent }
        holdsDecodedBytes = body.metrics.contentEncoding != nil
        // Framing does not show that a part is shorter than its Content-Range, or than the first response's length.
        let stated = version?.isStrong == true ? version?.length : nil
        end = head.status.code == 206 ? part?.count ?? stated ?? head.contentRange?.bytes.upperBound : nil
        if head.status.code == 206, part == nil, stated == nil, sent.length == nil { startOfOpenRest = offset }
        return true
    }

    /// The part of the body's next chunk that is not saved yet, and now has to be.
    package mutating func newBytes(in chunk: [UInt8]) throws(Refusal) -> [UInt8] {
        let rest = chunk.dropFirst(bytesBeforeOverlap)
        let count = min(rest.count, overlap.count)
        guard rest.starts(with: overlap.prefix(count)) else { throw Refusal(reason: "the server's copy has changed") }
        bytesBeforeOverlap -= chunk.count - rest.count
        overlap.removeFirst(count)
        let new = Array(rest.dropFirst(count))
        guard new.count <= (end ?? .max) - offset else { throw Refusal(reason: "the server sent more than it stated") }
        offset += new.count
        tail = (tail + new.suffix(Self.overlapBytes)).suffix(Self.overlapBytes)
        return new
    }

    package func checkEnd() throws(Refusal) {
        guard overlap.isEmpty else { throw Refusal(reason: "the server's copy is shorter") }
        guard offset == end ?? offset else { throw Refusal(reason: "the server sent less than it stated") }
    }

    /// Not every server obeys `If-Range`, and some give all codings of a resource one validator.
    private func checkSameVersion(_ sent: Version) throws(Refusal) {
        guard offset > 0, let version else { return }
        func differ<Value: Equatable>(_ one: Value?, _ other: Value?) -> Bool {
            one != nil && other != nil && one != other
        }
        guard !differ(version.validator, sent.validator), !differ(version.etag, sent.etag), version.path == sent.path,
            !(version.isStrong && differ(version.length, sent.length))
        else {
            throw Refusal(reason: "the server's copy has changed")
        }
        guard sent.coding == version.coding else { throw Refusal(reason: "the rest has another content coding") }
    }
}

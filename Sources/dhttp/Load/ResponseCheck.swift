import DirectHTTP

/// What an answer must be to count as a success.
struct ResponseCheck: Sendable {
    enum Verdict: String {
        case success, wrongStatus, wrongBody, failedCapture
    }

    /// Empty allows any below 400.
    var statuses: [ClosedRange<Int>] = []
    var texts: [[UInt8]] = []

    /// Reads the body to its end, and drops it.
    @inline(__always) func verdict(reading response: InterceptedResponse) async throws -> Verdict {
        var search = TextSearch(for: texts)
        var isSmall = false
        response.head.headerFields.table.forEachEntry { kind, _, value in
            if kind == .contentLength { isSmall = value.count <= 4 }
        }
        // Taking a body of under 10,000 bytes in one step spares the iterator's async calls.
        if isSmall {
            search.read(try await response.body.collect(upTo: 10_000))
        } else {
            for try await chunk in response.body { search.read(chunk) }
        }
        return verdict(status: response.status.code, hasTexts: search.hasFoundAll)
    }

    func verdict(status: Int, hasTexts: Bool) -> Verdict {
        guard statuses.isEmpty ? status < 400 : statuses.contains(where: { $0.contains(status) }) else {
            return .wrongStatus
        }
        return hasTexts ? .success : .wrongBody
    }

    static func statuses(in list: String) throws(BadValue) -> [ClosedRange<Int>] {
        try list.split(separator: ",", omittingEmptySubsequences: false).map { word throws(BadValue) in
            let word = String(word).trimmed.lowercased()
            guard word.count == 3, let low = Int(word.replacing("xx", with: "00")), low >= 100 else {
                throw BadValue(expected: "codes or classes, such as 200,3xx")
            }
            return low...(word.hasSuffix("xx") ? low + 99 : low)
        }
    }
}

/// Looks for texts in a body, however it is cut into chunks.
struct TextSearch {
    private var missing: [[UInt8]]
    /// The end of what has been read, in which a text may have begun.
    private var tail: [UInt8] = []

    init(for texts: [[UInt8]]) { missing = texts }

    var hasFoundAll: Bool { missing.isEmpty }

    mutating func read(_ chunk: [UInt8]) {
        guard !missing.isEmpty else { return }
        let bytes = tail.isEmpty ? chunk : tail + chunk
        missing = missing.filter { !bytes.contains(bytes: $0) }
        if let longest = missing.max(by: { $0.count < $1.count }) { tail = Array(bytes.suffix(longest.count)) }
    }
}

extension FlagGroup {
    static let check = Self(
        "Checks", \.check,
        [
            .value("expect-status", as: "CODE[,...]", "Only these codes or classes succeed, such as 200,3xx") {
                $0.statuses += try ResponseCheck.statuses(in: $1)
            },
            .value("expect-body", as: "TEXT", "Only a body with this text succeeds; repeatable") {
                guard !$1.isEmpty else { throw BadValue(expected: "some text") }
                $0.texts.append($1.rawBytes)
            }.excluding("head"),
        ])
}

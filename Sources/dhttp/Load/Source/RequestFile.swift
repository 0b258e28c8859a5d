import DirectHTTP

/// The file of `--mix`, `--steps` or `--targets`: a named request on each line.
enum RequestFile {
    struct Entry: Sendable {
        let name: String
        let line: RequestLine
        /// In microseconds.
        let pause: ClosedRange<Int>?
        let leastDays: Double?
        private let statuses: [ClosedRange<Int>]?

        fileprivate init(_ line: RequestLine) throws(BadLine) {
            func value<Value>(_ member: String, _ text: String?, _ read: (String) throws(BadValue) -> Value)
                throws(BadLine) -> Value?
            {
                guard let text else { return nil }
                do { return try read(text) } catch { throw BadLine(reason: "\(member) must be \(error.expected)") }
            }
            self.line = line
            name = line.name.shortened
            statuses = try value("expectStatus", line.expectStatus, ResponseCheck.statuses)
            pause = try value("pause", line.pause) { text throws(BadValue) in try text.pause() }
            leastDays = try value("expiresWithin", line.expiresWithin) { text throws(BadValue) in try text.days() }
        }

        /// The first member that has a placeholder and is never filled in.
        var unfillableMember: String? {
            [("method", line.method), ("expectBody", line.expectBody)]
                .first { Placeholder.occurs(in: ($1 ?? "").utf8) }?.0
        }

        func bodyText() throws -> RequestText.Body? {
            try line.body.map {
                RequestText.Body(bytes: Array(try ($0.string ?? $0.jsonText()).utf8), isJSON: $0.string == nil)
            }
        }

        /// What it says takes the place of what the flags said, and the rest of that stays.
        func apply(to request: inout DirectRequest, check: inout ResponseCheck, givenMethod: RequestMethod?) throws {
            if let text = try bodyText() {
                // A multipart form's type has its boundary, and fits no other body.
                let given = request.body?.contentType == nil ? request.headerFields["content-type"] : nil
                if given == nil || (text.isJSON && given?.lowercased().contains("json") == false) {
                    request.headerFields["Content-Type"] =
                        text.isJSON ? "application/json" : "text/plain; charset=utf-8"
                }
                request.method = givenMethod ?? .post
                request.body = .bytes(text.bytes)
            }
            if let method = line.method { request.method = RequestMethod(rawValue: method.uppercased()) }
            for (name, value) in line.headers.sorted(by: <) { request.headerFields[name] = value }
            if let statuses { check.statuses = statuses }
            if let text = line.expectBody { check.texts = text.isEmpty ? [] : [Array(text.utf8)] }
        }
    }

    private static let maxBytes = 16 << 20

    static func entries(inFile path: String, of kind: RequestLine.Kind, base: TypedURL?) throws(Failure) -> [Entry] {
        var entries: [Entry] = []
        try Input(path).forEachEntry(limit: maxBytes, longestLine: maxBytes) { number, line throws(Failure) in
            do throws(BadLine) {
                let entry = try Entry(RequestLine(line, in: kind, base: base))
                guard !entries.contains(where: { $0.name.printable == entry.name.printable }) else {
                    throw BadLine(reason: "its name is taken")
                }
                guard entries.count < LoadReport.maxRequests else {
                    throw BadLine(reason: "--\(kind) takes at most \(LoadReport.maxRequests) requests")
                }
                if entry.line.weight > 0 { try check(entry.line.url) }
                entries.append(entry)
            } catch { throw .cannotRead("Line \(number) of \"\(path)\": \(error.reason).") }
        }
        entries.removeAll { $0.line.weight == 0 }
        guard !entries.isEmpty else {
            throw .cannotRead("\"\(path)\" has no request\(kind == .mix ? " with a weight" : "").")
        }
        return entries
    }

    /// A placeholder in the host gets an error of its own later.
    private static func check(_ url: TypedURL) throws(BadLine) {
        guard !Placeholder.occurs(in: url.origin, .url) else { return }
        do { _ = try DirectURL(url) } catch { throw BadLine(reason: error.reason) }
    }
}

extension String {
    /// A time, or a range of times. A unit at the end of a range holds for its start too.
    fileprivate func pause() throws(BadValue) -> ClosedRange<Int> {
        let ends = split(separator: "..", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
        let last = ends[ends.count - 1]
        let first = ends[0] + (Double(ends[0]) == nil ? "" : last.drop { !$0.isLetter })
        guard let low = try? first.duration(), let high = try? last.duration(), low <= high, high <= .seconds(3600)
        else { throw BadValue(expected: "a time of up to an hour, such as \"500ms\", or a range such as \"1s..3s\"") }
        return low.microseconds...high.microseconds
    }
}

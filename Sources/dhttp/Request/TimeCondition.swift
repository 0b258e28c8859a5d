import DirectHTTP

/// `-z`
struct TimeCondition: Sendable {
    private let time: UnixTime
    private let wantsNewer: Bool

    /// Nil if the text is neither a date nor an existing file.
    init?(_ value: String) {
        wantsNewer = !value.hasPrefix("-")
        let text = String(value.dropFirst(value.hasPrefix("-") || value.hasPrefix("+") ? 1 : 0))
        guard let time = (try? FileStatus(of: text))?.modified.seconds ?? Self.date(in: text) else {
            return nil
        }
        self.time = time
    }

    func add(to headers: inout HeaderFields) {
        headers[wantsNewer ? "If-Modified-Since" : "If-Unmodified-Since"] = HTTPDate.text(of: time)
    }

    /// For a server that ignores the header.
    func isMet(by head: ResponseHead) -> Bool {
        guard head.status == .ok, let modified = head.lastModified else { return true }
        return wantsNewer ? modified > time : modified <= time
    }

    /// A time zone's name other than GMT or UTC makes it no date, instead of a wrong one.
    private static func date(in text: String) -> UnixTime? {
        let last = text.split(separator: " ").last ?? ""
        guard !last.allSatisfy(\.isLetter) || ["GMT", "UTC"].contains(last.uppercased()) else { return nil }
        let offset = last.count == 5 && "+-".contains(last.prefix(1)) ? Int(last) ?? 0 : 0
        let time = CookieDate.parse(text.rawBytes[...]) ?? CookieDate.parse((text + " 00:00:00").rawBytes[...])
        return time.map { $0 - offset / 100 * 3600 - offset % 100 * 60 }
    }
}

extension ResponseHead {
    var lastModified: UnixTime? { headerFields["last-modified"].flatMap(HTTPDate.parse) }
}

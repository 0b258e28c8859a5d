import DirectHTTP

/// A file with a URL or a path on each line.
enum URLList {
    private static let mostURLs = 100_000

    /// A line without a scheme is refused: a column's heading must not be taken for a host and put under load.
    static func urls(in text: String, named name: String, base: DirectURL?) throws(Failure) -> [DirectURL] {
        var urls: [DirectURL] = []
        for (index, raw) in text.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline).enumerated() {
            func refusal(_ reason: String) -> Failure {
                Failure(exitCode: 3, "Line \(index + 1) of \"\(name)\": \(reason)")
            }
            // Byte-order marks turn up within files that were joined, and zero-width spaces in pasted text.
            var line = String(raw.filter { $0 != "\u{FEFF}" && $0 != "\u{200B}" }).trimmed
            guard !line.hasPrefix("#"), !line.allSatisfy({ ",;\"\t\u{1A}".contains($0) }) else { continue }
            if line.count > 1, line.hasPrefix("\""), line.hasSuffix("\"") {
                line = String(line.dropFirst().dropLast()).trimmed
            } else if line.hasSuffix(",") || line.hasSuffix(";") {
                throw refusal("it ends like a row of several columns. Save one column, or put the URL in quotes.")
            }
            let isPath = line.hasPrefix("/") && !line.hasPrefix("//")
            guard isPath || ["http://", "https://"].contains(where: line.lowercased().hasPrefix) else {
                throw refusal("it must start with http://, https:// or, for a path, /. A comment starts with #.")
            }
            guard !isPath || base != nil else { throw refusal("a path needs a URL on the command line.") }
            guard !line.contains(where: { $0.isWhitespace || $0 == "\"" || $0 == "\u{FFFD}" }) else {
                throw refusal("it must hold one URL in UTF-8 and nothing else. Write a space as %20.")
            }
            guard urls.count < mostURLs else { throw refusal("a list holds at most \(mostURLs.grouped) URLs.") }
            do { urls.append(try DirectURL(line, relativeTo: isPath ? base : nil)) } catch {
                throw refusal(error.description)
            }
        }
        guard !urls.isEmpty else { throw Failure(exitCode: 3, "\"\(name)\" has no URL.") }
        return urls
    }
}

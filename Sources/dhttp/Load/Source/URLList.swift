import DirectHTTP

/// A file with a URL or a path on each line.
enum URLList {
    private static let maxURLs = 100_000
    private static let maxBytes = 32 << 20

    /// A line without a scheme is refused: a column's heading must not be taken for a host and put under load.
    static func urls(inFile name: String, base: DirectURL?) throws(Failure) -> [DirectURL] {
        var urls: [DirectURL] = []
        try Input(name).forEachEntry(limit: maxBytes) { number, entry throws(Failure) in
            var line = entry.withoutPadding
            guard !line.utf8.allSatisfy({ $0.isOne(of: ",;\"\t") }), !line.hasPrefix("#") else { return }
            func refusal(_ reason: String) -> Failure {
                Failure(exitCode: 3, "Line \(number) of \"\(name)\": \(reason)")
            }
            if line.count > 1, line.hasPrefix("\""), line.hasSuffix("\"") {
                line = String(line.dropFirst().dropLast()).withoutPadding
            } else if line.hasSuffix(",") || line.hasSuffix(";") {
                throw refusal("it ends like a row of several columns. Save one column, or put the URL in quotes.")
            }
            let isPath = line.hasPrefix("/") && !line.hasPrefix("//")
            guard isPath || ["http://", "https://"].contains(where: line.lowercased().hasPrefix) else {
                throw refusal("it must start with http://, https:// or, for a path, /. A comment starts with #.")
            }
            guard !isPath || base != nil else { throw refusal("a path needs a URL on the command line.") }
            guard !line.contains(where: { $0.isWhitespace || $0 == "\"" || "\u{200B}\u{FEFF}\u{FFFD}".contains($0) })
            else {
                throw refusal("it must hold one URL in UTF-8 and nothing else. Write a space as %20.")
            }
            guard urls.count < maxURLs else { throw refusal("a list holds at most \(maxURLs.grouped) URLs.") }
            let bytes = line.rawBytes
            var url = base.map { TypedURL($0).resolving(bytes) } ?? TypedURL(bytes, defaultScheme: "")
            url.removeDotSegments()
            do throws(DirectError) { urls.append(try DirectURL(url)) } catch {
                throw refusal(error.description)
            }
        }
        guard !urls.isEmpty else { throw Failure(exitCode: 3, "\"\(name)\" has no URL.") }
        return urls
    }
}

/// The logins of a netrc file. It is given the lines one by one.
struct Netrc: Sendable {
    struct Entry: Sendable, Equatable {
        /// In lower case. Nil for `default`.
        let host: String?
        var user: [UInt8]?
        var password: [UInt8]?
    }

    private(set) var entries: [Entry] = []
    /// A keyword's value may be on the next line.
    private var keyword: String?
    /// The last line so far of a `macdef`, which a blank line ends.
    private var macroLine: Int?

    /// Blank lines may be left out, since `number` shows where they were.
    mutating func read(_ line: [UInt8], number: Int) throws(BadLine) {
        macroLine = macroLine == number - 1 && line.contains { $0 > 0x20 } ? number : nil
        var scanner = WordScanner(line)
        while macroLine == nil, keyword != nil || !scanner.isAtEnd, let word = try scanner.word() {
            let text = String(decoding: word, as: UTF8.self).lowercased()
            switch keyword.take() {
            case "machine": entries.append(Entry(host: text))
            case "login": entries[entries.count - 1].user = word
            case "password": entries[entries.count - 1].password = word
            case "macdef": macroLine = number
            case .some: break
            case nil where text == "default": entries.append(Entry(host: nil))
            case nil: keyword = try check(keyword: text)
            }
        }
    }

    func finish() throws(BadLine) {
        if let keyword { throw BadLine(reason: "\(keyword) has no value") }
    }

    /// With a `user`, only an entry for that user, or for none.
    func entry(for host: String, user: [UInt8]?, allowsDefault: Bool) -> Entry? {
        let fitting = entries.lazy.filter {
            ($0.user != nil || $0.password != nil) && (user == nil || $0.user == nil || $0.user == user)
        }
        return fitting.first { $0.host == host } ?? fitting.first { allowsDefault && $0.host == nil }
    }

    private func check(keyword: String) throws(BadLine) -> String {
        if ["machine", "macdef"].contains(keyword) { return keyword }
        guard ["login", "password", "account", "port", "protocol"].contains(keyword) else {
            throw BadLine(
                reason: "expected machine, default, login or password; a value with blanks needs double quotes")
        }
        guard !entries.isEmpty else { throw BadLine(reason: "\(keyword) comes before any machine") }
        return keyword
    }
}

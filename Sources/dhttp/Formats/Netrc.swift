/// The logins of a netrc file. It is given the lines one by one.
struct Netrc: Sendable {
    struct Entry: Sendable, Equatable {
        /// In lower case. Nil for `default`.
        let host: String?
        var user: [UInt8]?
        var password: [UInt8]?
        /// What makes the entry unusable. It stops only those who need this entry.
        var problem: BadLine?
        var problemLine = 0
        fileprivate var hasUnknownKeyword = false
    }

    private(set) var entries: [Entry] = []
    /// A keyword's value may be on the next line.
    private var keyword: String?
    /// The last line so far of a `macdef`, which a blank line ends.
    private var macroLine: Int?
    private var lineNumber = 0

    /// Blank lines may be left out, since `number` shows where they were.
    mutating func read(_ line: [UInt8], number: Int) throws(BadLine) {
        lineNumber = number
        macroLine = macroLine == number - 1 && line.contains { $0 > 0x20 } ? number : nil
        do { try readWords(of: line) } catch {
            // The next line's first word is no value for this line's keyword.
            keyword = nil
            try spoilEntry(with: error)
        }
    }

    mutating func finish() throws(BadLine) {
        if let keyword { try spoilEntry(with: BadLine(reason: "\(keyword) has no value")) }
    }

    /// With a `user`, only an entry for that user, or for none.
    func entry(for host: String, user: [UInt8]?, allowsDefault: Bool) -> Entry? {
        let fitting = entries.lazy.filter {
            ($0.user != nil || $0.password != nil || $0.problem != nil)
                && (user == nil || $0.user == nil || $0.user == user)
        }
        return fitting.first { $0.host == host } ?? fitting.first { allowsDefault && $0.host == nil }
    }

    private mutating func readWords(of line: [UInt8]) throws(BadLine) {
        var scanner = WordScanner(line)
        var followsBareCredential = false
        var followsUnknownWord = false
        while macroLine == nil, keyword != nil || !scanner.isAtEnd {
            scanner.skip()
            let isQuoted = scanner.rest.starts(with: "\"".utf8)
            guard let word = try scanner.word() else { return }
            let text = String(decoding: word, as: UTF8.self).lowercased()
            let valueOf = keyword.take()
            let isUnknownValue = followsUnknownWord
            followsUnknownWord = false
            switch valueOf {
            case "machine": entries.append(Entry(host: text))
            case "login": entries[entries.count - 1].user = word
            case "password": entries[entries.count - 1].password = word
            case "macdef": macroLine = lineNumber
            case .some: break
            case nil where text == "machine": keyword = text
            case nil where ["login", "password"].contains(text):
                guard !entries.isEmpty else { throw BadLine(reason: "\(text) comes before any machine") }
                // After a misspelt `machine`, another host's login would replace this one's.
                if let entry = entries.last, entry.hasUnknownKeyword,
                    (text == "login" ? entry.user : entry.password) != nil
                {
                    try spoilEntry(with: BadLine(reason: "a second \(text) follows an unknown keyword"))
                }
                keyword = text
            case nil where isUnknownValue: break
            case nil where text == "default": entries.append(Entry(host: nil))
            case nil where ["macdef", "account", "port", "protocol"].contains(text): keyword = text
            case nil:
                // It is another tool's keyword, unless it could be the rest of a password.
                followsUnknownWord = true
                if let last = entries.indices.last { entries[last].hasUnknownKeyword = true }
                guard followsBareCredential || entries.isEmpty else { break }
                try spoilEntry(
                    with: BadLine(
                        reason: "expected machine, default, login or password; a value with blanks needs double quotes")
                )
            }
            followsBareCredential = !isQuoted && (valueOf == "login" || valueOf == "password")
        }
    }

    private mutating func spoilEntry(with problem: BadLine) throws(BadLine) {
        guard let last = entries.indices.last else { throw problem }
        if entries[last].problem == nil { (entries[last].problem, entries[last].problemLine) = (problem, lineNumber) }
    }
}

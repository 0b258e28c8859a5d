/// Input: text that is read as a config line, a netrc file, a template, a `Content-Disposition` and a URL with a reference.
enum CommandTarget: FuzzTarget {
    static func run(_ input: inout Input) {
        let text = input.rest()
        let lines = text.split(separator: 0x0A, omittingEmptySubsequences: false).map(Array.init)
        checkConfig(lines[0])
        checkNetrc(lines)
        checkTemplate(lines[0], value: lines[lines.count - 1])
        checkURL(lines[0], reference: lines[lines.count - 1])
        if let name = RemoteName.inContentDisposition(text) {
            require(!name.isEmpty && !name.contains { $0 < 0x20 || "/\\".utf8.contains($0) }, "a name is only a name")
        }
    }

    private static func quoted(_ text: [UInt8]) -> [UInt8] {
        "\"".bytes + text.flatMap { "\"\\".utf8.contains($0) ? [0x5C, $0] : [$0] } + "\"".bytes
    }

    private static func checkConfig(_ line: [UInt8]) {
        let words = (try? ConfigLine.words(in: line)) ?? []
        require(words.count <= 2 && words.first?.first ?? 0x2D == 0x2D, "a line is a flag and a value")
        let written = "data = ".bytes + quoted(line)
        requireEqual(try? ConfigLine.words(in: written), ["--data".bytes, line], "quotes keep any value")
    }

    private static func checkNetrc(_ lines: [[UInt8]]) {
        var netrc = Netrc()
        for (number, line) in lines.enumerated() where (try? netrc.read(line, number: number)) == nil { return }
        let entry = netrc.entry(for: "a.test", user: nil, allowsDefault: false)
        require(entry == nil || entry?.host == "a.test", "a login is for its own host")
    }

    private static func checkTemplate(_ text: [UInt8], value: [UInt8]) {
        for (syntax, structure) in [(Template.Syntax.url, "/?&=# "), (.xml, "<>\"'"), (.json, "\"")] {
            var template = Template()
            template.append(text, in: syntax) { _ in true }
            let shapes = [value, "x".bytes].map { value in
                template.filled { _ in "x".bytes + value[...] }.filter(structure.utf8.contains)
            }
            requireEqual(shapes[0], shapes[1], "a value adds no structure")
        }
    }

    private static func checkURL(_ text: [UInt8], reference: [UInt8]) {
        let base = TypedURL(text, defaultScheme: "http")
        for var url in [base, base.resolving(reference)] {
            url.removeDotSegments()
            require(url.target.utf8.first == 0x2F, "a target starts with a slash")
            require(url.target.utf8.allSatisfy { $0 < 0x80 && !" #".utf8.contains($0) }, "a target is one word")
            require(!url.path.split(separator: 0x2F).contains("..".bytes[...]), "no dot segment is left")
        }
    }
}

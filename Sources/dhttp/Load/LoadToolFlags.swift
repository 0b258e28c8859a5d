import DirectHTTP

/// The flags of wrk, hey, oha, ab, h2load, siege and vegeta that mean something else here, as they do in curl. Taken
/// at their word, they would run another test than the one that was meant.
enum LoadToolFlags {
    /// `word` starts with one dash. The long form of a flag is never refused, so it is the way to insist.
    static func check(_ word: String, before next: String?, among flags: [Flag<Arguments>]) throws(Failure) {
        let name = String(word.dropFirst().prefix { $0 != "=" })
        if flags.contains(where: { $0.names.contains(name) }) { throw .usage("Write --\(name), with two dashes.") }
        guard let letter = word.dropFirst().first, let value = word.count > 2 ? String(word.dropFirst(2)) : next,
            let advice = advice(for: letter, value)
        else { return }
        let meaning = flags.first { $0.letter == letter }.map { "is --\($0.name) here" } ?? "means nothing here"
        throw .usage("-\(letter) \(meaning). \(advice)")
    }

    private static func advice(for letter: Character, _ value: String) -> String? {
        let isTime = (try? value.lowercased().duration()) != nil
        let isNumber = Double(value) != nil
        let duration = "For the length of the run, write --duration \(value.lowercased())."
        return switch letter {
        case "d", "z", "D":
            isTime ? duration : letter != "z" && isFile(value) ? "To send a file, write --data-binary @\(value)." : nil
        case "t" where isTime && !isNumber: duration
        case "q", "r", "R": isNumber ? "For requests a second, write --rate \(value)." : nil
        case "m" where value.allSatisfy(\.isLetter): "For the method, write -X \(value)."
        case "T" where value.contains(#/^(application|text|multipart)//#) && !isFile(value):
            "For the body's type, write -H 'Content-Type: \(value)'."
        case "o" where value == "csv": "For a line of CSV for each request, write --log FILE."
        case "s" where value.hasSuffix(".lua") && !value.contains("://"):
            "There are no scripts: --rows, --mix and --steps vary the requests."
        default: nil
        }
    }

    private static func isFile(_ path: String) -> Bool {
        (try? FileStatus(of: path, followsLinks: true))?.isRegular == true
    }
}

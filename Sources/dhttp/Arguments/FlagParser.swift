import DirectHTTP

/// Turns words into flags and operands. It keeps no state, so a config file can enter it again.
///
/// `getopt_long` would take an abbreviation of one flag for another that we lack, and cannot have `-:`.
struct FlagParser {
    struct Setting {
        let flag: Flag<Arguments>
        var value = ""
        var isOn = true
        /// Such as `Line 3 of "file": `, for errors.
        var source = ""
    }

    enum Item {
        case operand(String)
        case setting(Setting)
    }

    private let command: Subcommand
    private let flags: [Flag<Arguments>]

    init(for command: Subcommand) {
        self.command = command
        flags = command.flags
    }

    func items(in words: some Sequence<String>) throws(Failure) -> [Item] {
        var rest = Array(words)[...]
        var items: [Item] = []
        while let word = rest.popFirst() {
            if word == "--" { return items + rest.map(Item.operand) }
            if word.utf8.starts(with: "--".utf8) {
                items.append(.setting(try long(String(word.unicodeScalars.dropFirst(2)), rest: &rest)))
            } else if word.utf8.starts(with: "-".utf8), word != "-" {
                if command.name == "load" { try LoadToolFlags.check(word, before: rest.first, among: flags) }
                items += try short(word.unicodeScalars.dropFirst(), rest: &rest).map(Item.setting)
            } else {
                items.append(.operand(word))
            }
        }
        return items
    }

    private func long(_ word: String, rest: inout ArraySlice<String>) throws(Failure) -> Setting {
        let attached = word.cut(at: "=")
        let name = attached?.before ?? word
        for flag in flags {
            guard let stem = flag.stem, name.hasPrefix(stem), let number = Double(name.dropFirst(stem.count)) else {
                continue
            }
            return try setting(flag, to: (attached?.after ?? rest.popFirst()).map { "\(number) \($0)" })
        }
        let opposite = name.hasPrefix("no-") ? String(name.dropFirst(3)) : "no-" + name
        let named = flags.first { $0.names.contains(name) }
        guard let flag = named ?? flags.first(where: { $0.isNegatable && $0.names.contains(opposite) }) else {
            throw UnknownFlag.complaint(aboutName: name, to: command)
        }
        guard flag.valueName != nil else {
            guard attached == nil else { throw .usage("--\(name) takes no value.") }
            return Setting(flag: flag, isOn: named != nil)
        }
        return try setting(flag, to: attached?.after ?? rest.popFirst())
    }

    private func short(_ letters: Substring.UnicodeScalarView, rest: inout ArraySlice<String>) throws(Failure)
        -> [Setting]
    {
        var letters = letters
        var settings: [Setting] = []
        while let letter = letters.popFirst().map(Character.init) {
            guard let flag = flags.first(where: { $0.letter == letter }) else {
                throw UnknownFlag.complaint(aboutLetter: letter, to: command)
            }
            guard flag.valueName == nil else {
                return settings + [try setting(flag, to: letters.isEmpty ? rest.popFirst() : String(letters))]
            }
            settings.append(Setting(flag: flag))
        }
        return settings
    }

    private func setting(_ flag: Flag<Arguments>, to value: String?) throws(Failure) -> Setting {
        guard let value else { throw .usage("--\(flag.name) needs a value.") }
        return Setting(flag: flag, value: value)
    }
}

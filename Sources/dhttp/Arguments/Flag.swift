/// One row of the option table, from which the parser, the help, the man page and the completions are all made.
struct Flag: Sendable {
    typealias Action = @Sendable (inout Arguments, _ value: String) throws -> Void

    struct Group: Sendable {
        let title: String
        let flags: [Flag]
    }

    let name: String
    var letter: Character?
    /// What the value is called in the help. Nil for a switch.
    let valueName: String?
    let help: String
    /// The values that a shell offers.
    let suggestions: [String]
    let action: Action

    /// Such as `-o, --output FILE`.
    var signature: String { (letter.map { "-\($0), " } ?? "") + "--" + name + (valueName.map { " " + $0 } ?? "") }

    init(
        _ name: String, _ letter: Character? = nil, value valueName: String?, suggesting suggestions: [String] = [],
        _ help: String, action: @escaping Action
    ) {
        self.name = name
        self.letter = letter
        self.valueName = valueName
        self.help = help
        self.suggestions = suggestions
        self.action = action
    }

    /// A switch.
    init(
        _ name: String, _ letter: Character? = nil, _ help: String,
        action: @escaping @Sendable (inout Arguments) -> Void
    ) {
        self.init(name, letter, value: nil, help) { arguments, _ in action(&arguments) }
    }

    /// Takes one of `choices` in any letter case, and hands it to `action` as it is spelled there.
    init(
        _ name: String, value valueName: String? = nil, oneOf choices: [String], _ help: String,
        action: @escaping Action
    ) {
        let list = choices.joined(separator: "|")
        self.init(name, value: valueName ?? list, suggesting: choices, valueName == nil ? help : "\(help): \(list)") {
            arguments, value in
            guard let choice = choices.first(where: { $0.lowercased() == value.lowercased() }) else {
                throw BadValue(expected: list)
            }
            try action(&arguments, choice)
        }
    }
}

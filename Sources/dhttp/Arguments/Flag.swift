/// One row of the option table, from which the parser, the help, the man page and the completions are all made.
struct Flag<Options>: Sendable {
    /// `isOn` is false for the `--no-` form.
    typealias Action = @Sendable (inout Options, _ value: String, _ isOn: Bool) throws -> Void

    let name: String
    var letter: Character?
    /// What the value is called in the help. Nil for a switch.
    var valueName: String?
    let help: String
    /// The values that a shell offers.
    var suggestions: [String] = []
    var aliases: [String] = []
    /// The names of flags that cannot be given with it.
    var conflicts: [String] = []
    var isNegatable = false
    /// If set, this and any number name the flag too. Its value then starts with that number and a space.
    var stem: String?
    var action: Action

    var names: [String] { [name] + aliases }
    var spellings: [String] { (letter.map { ["-\($0)"] } ?? []) + names.map { "--" + $0 } }
    /// Such as `-o, --output FILE`.
    var signature: String { spellings.joined(separator: ", ") + (valueName.map { " " + $0 } ?? "") }

    static func value(
        _ name: String, _ letter: Character? = nil, as valueName: String, suggesting suggestions: [String] = [],
        _ help: String, action: @escaping @Sendable (inout Options, String) throws -> Void
    ) -> Flag {
        Flag(name: name, letter: letter, valueName: valueName, help: help, suggestions: suggestions) {
            options, value, _ in try action(&options, value)
        }
    }

    /// Takes one of `choices` in any letter case, and hands it to `action` as it is spelled there.
    static func choice(
        _ name: String, as valueName: String? = nil, of choices: [String], _ help: String,
        action: @escaping @Sendable (inout Options, String) throws -> Void
    ) -> Flag {
        let list = choices.joined(separator: "|")
        return value(name, as: valueName ?? list, suggesting: choices, valueName == nil ? help : "\(help): \(list)") {
            options, value in
            guard let choice = choices.first(where: { $0.lowercased() == value.lowercased() }) else {
                throw BadValue(expected: list)
            }
            try action(&options, choice)
        }
    }

    /// A switch that has an opposite, with `no-` put before its name or taken off it.
    static func toggle(
        _ name: String, _ letter: Character? = nil, _ help: String,
        action: @escaping @Sendable (inout Options, Bool) -> Void = { _, _ in }
    ) -> Flag {
        Flag(name: name, letter: letter, help: help, isNegatable: true) { options, _, isOn in action(&options, isOn) }
    }

    /// A switch that has none.
    static func plain(
        _ name: String, _ letter: Character? = nil, _ help: String,
        action: @escaping @Sendable (inout Options) -> Void = { _ in }
    ) -> Flag {
        Flag(name: name, letter: letter, help: help) { options, _, _ in action(&options) }
    }

    func also(_ aliases: String...) -> Flag {
        var flag = self
        flag.aliases = aliases
        return flag
    }

    func numbered(after stem: String) -> Flag {
        var flag = self
        flag.stem = stem
        return flag
    }

    func excluding(_ conflicts: String...) -> Flag {
        var flag = self
        flag.conflicts = conflicts
        return flag
    }
}

/// Flags under one heading, which set one part of the arguments.
struct FlagGroup: Sendable {
    let title: String
    var flags: [Flag<Arguments>]

    init<Options: SendableMetatype>(
        _ title: String, _ part: any WritableKeyPath<Arguments, Options> & Sendable, _ flags: [Flag<Options>]
    ) {
        self.title = title
        self.flags = flags.map { flag in
            Flag(
                name: flag.name, letter: flag.letter, valueName: flag.valueName, help: flag.help,
                suggestions: flag.suggestions, aliases: flag.aliases, conflicts: flag.conflicts,
                isNegatable: flag.isNegatable, stem: flag.stem
            ) { try flag.action(&$0[keyPath: part], $1, $2) }
        }
    }

    func only(_ names: String...) -> FlagGroup { keeping { names.contains($0.name) } }
    func without(_ names: String...) -> FlagGroup { keeping { !names.contains($0.name) } }

    private func keeping(_ isKept: (Flag<Arguments>) -> Bool) -> FlagGroup {
        var group = self
        group.flags = flags.filter(isKept)
        return group
    }
}

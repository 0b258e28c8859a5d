enum Help {
    static func text(for command: Subcommand) -> String {
        var lines = ["Usage: \(usage(of: command))", "", command.summary + "."]
        if command.name == nil {
            lines += ["", "Subcommands, each with its own --help:"]
            lines += Subcommand.named.map { row(usage(of: $0), $0.summary) }
        }
        for group in command.flags {
            lines += ["", group.title + ":"] + group.flags.map { row(signature(of: $0), $0.help) }
        }
        return lines.joined(separator: "\n") + "\n"
    }

    private static func row(_ term: String, _ meaning: String) -> String { "  \(term.padded(to: 36)) \(meaning)" }

    private static func usage(of command: Subcommand) -> String {
        "dhttp \(command.name.map { $0 + " " } ?? "")[flags] \(command.operands)"
    }

    private static func signature(of flag: Flag) -> String {
        (flag.letter.map { "-\($0), " } ?? "    ") + "--" + flag.name + (flag.valueName.map { " " + $0 } ?? "")
    }
}

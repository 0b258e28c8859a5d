enum Help {
    static func text(for groups: [Flag.Group]) -> String {
        var lines = [
            "Usage: dhttp [flags] URL...", "",
            "Dials the address you choose, and keeps the URL's name for SNI, trust and all else.",
        ]
        for group in groups {
            lines += ["", group.title + ":"] + group.flags.map { "  \(signature(of: $0).padded(to: 36)) \($0.help)" }
        }
        return lines.joined(separator: "\n") + "\n"
    }

    private static func signature(of flag: Flag) -> String {
        (flag.letter.map { "-\($0), " } ?? "    ") + "--" + flag.name + (flag.valueName.map { " " + $0 } ?? "")
    }
}

/// It works both from a folder of `fpath` and when it is sourced.
enum ZshCompletion {
    static var script: String {
        let summaries = Subcommand.named.map { quoted("\($0.name ?? ""):\($0.summary)") }
        return """
            #compdef dhttp
            # Written by dhttp --generate zsh.

            _dhttp_file_after_at() { compset -P '*@' && _files }

            _dhttp_subcommands() {
                local -a subcommands=(
                    \(summaries.joined(separator: "\n        "))
                )
                (( CURRENT == 2 )) && _describe subcommand subcommands
            }

            _dhttp() {
                local subcommand=
                (( CURRENT > 2 )) && subcommand=$words[2]
                case $subcommand in
            \((Subcommand.named + [.transfer]).map(branch).joined(separator: "\n"))
                esac
            }

            if [[ $funcstack[1] = _dhttp ]]; then _dhttp "$@"; else compdef _dhttp dhttp; fi

            """
    }

    private static func branch(for command: Subcommand) -> String {
        let specifications = command.flags.flatMap(specifications) + ["*: :" + operandAction(for: command)]
        let call = (["_arguments -s -S"] + specifications.map(quoted)).joined(separator: " \\\n            ")
        let start = command.name.map { "\($0))\n        shift words; (( CURRENT-- ))" } ?? "*)"
        return "    \(start)\n        \(call)\n        ;;"
    }

    private static func operandAction(for command: Subcommand) -> String {
        guard command.name != nil else { return "_dhttp_subcommands" }
        let completion = Completion(valueName: command.operands)
        // A bare message would keep a flag in the same place from being completed.
        return completion == .nothing ? #"_guard "^-*" \#(command.operands)"# : action(for: completion)
    }

    /// Each starts with a star, since any flag may be given again.
    private static func specifications(of flag: Flag<Arguments>) -> [String] {
        let value = flag.completion.map { ":\(escaped(flag.valueName ?? "")):\(action(for: $0))" }
        return flag.spellings.map { spelling in
            let joint = value == nil ? "" : spelling.hasPrefix("--") ? "=" : "+"
            return "*\(escaped(spelling))\(joint)[\(escaped(flag.help))]\(value ?? "")"
        }
    }

    private static func action(for completion: Completion) -> String {
        switch completion {
        case .nothing: " "
        case .words(let words): "(\(words.joined(separator: " ")))"
        case .file: "_files"
        case .fileAfterAt: "_dhttp_file_after_at"
        case .folder: "_files -/"
        }
    }

    private static func escaped(_ text: String) -> String {
        text.map { "\\:[]".contains($0) ? "\\\($0)" : String($0) }.joined()
    }

    private static func quoted(_ text: String) -> String { "'" + text.replacing("'", with: #"'\''"#) + "'" }
}

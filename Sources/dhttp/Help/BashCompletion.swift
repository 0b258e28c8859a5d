/// It needs nothing from the bash-completion package.
enum BashCompletion {
    static var script: String {
        #"""
        # shellcheck shell=bash
        # Written by dhttp --generate bash.

        # Sets flags, and the letters of the switches, for the subcommand $1.
        _dhttp_flags() {
            case $1 in
        \#(cases { "flags='\($0.flags.flatMap(\.names).map { "--" + $0 }.joined(separator: " "))' switches=\(switches(of: $0))" })
            esac
        }

        # Sets kind to what follows the word $2 in the subcommand $1: a kind of path, or a list of words.
        _dhttp_kind() {
            case $1 in
        \#(cases(kinds))
            esac
        }

        _dhttp() {
            # Bash cuts words at = : and @ as well. Put them together again.
            local line=${COMP_LINE:0:COMP_POINT} words=() piece
            for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
                if [[ ${#words[@]} = 0 || $line = [[:blank:]]* ]]; then words+=("$piece"); else words[-1]+=$piece; fi
                line=${line#*"$piece"}
            done
            local command='' word=${words[-1]} flag=${words[-2]} flags switches kind
            if ((${#words[@]} > 2)); then command=${words[1]}; fi

            _dhttp_flags "$command"
            if [[ $word = --*=* ]]; then flag=${word%%=*}; fi
            if [[ $flag =~ ^-[$switches]+(.)$ ]]; then flag=-${BASH_REMATCH[1]}; fi
            _dhttp_kind "$command" "$flag"
            if [[ $kind = operand* && $word = -* ]]; then
                kind=$flags
            elif ((${#words[@]} == 2)); then
                kind='\#(Subcommand.named.compactMap(\.name).joined(separator: " "))'
            fi

            COMPREPLY=()
            case ${kind#operand-} in
            nothing) ;;
            file) compopt -o default ;;
            folder) compopt -o dirnames ;;
            file-after-at)
                [[ $word = *@* ]] || return 0
                local start='' path
                if [[ $2 = *@* ]]; then start=${2%%@*}@; fi
                while IFS= read -r path; do
                    if [[ -d $path ]]; then path+=/ && compopt -o nospace; fi
                    COMPREPLY+=("$start$(printf %q "$path")")
                done < <(compgen -f -- "${2#*@}")
                ;;
            *) mapfile -t COMPREPLY < <(compgen -W "$kind" -- "$2") ;;
            esac
        }

        complete -F _dhttp dhttp

        """#
    }

    private static func cases(_ body: (Subcommand) -> String) -> String {
        (Subcommand.named + [.transfer]).map { "    \($0.name ?? "*")) \(body($0)) ;;" }.joined(separator: "\n")
    }

    private static func switches(of command: Subcommand) -> String {
        String(command.flags.filter { $0.valueName == nil }.compactMap(\.letter))
    }

    private static func kinds(of command: Subcommand) -> String {
        let rows = command.flags.compactMap { flag in
            flag.completion.map { "\(flag.spellings.joined(separator: " | "))) kind=\(kind(of: $0)) ;;" }
        }
        let operand = "*) kind=operand-\(kind(of: Completion(valueName: command.operands))) ;;"
        return (["case $2 in"] + rows + [operand, "esac"]).joined(separator: "\n        ")
    }

    private static func kind(of completion: Completion) -> String {
        switch completion {
        case .nothing: "nothing"
        case .words(let words): "'\(words.joined(separator: " "))'"
        case .file: "'file'"
        case .fileAfterAt: "'file-after-at'"
        case .folder: "folder"
        }
    }
}

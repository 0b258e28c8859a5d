import DirectHTTP

/// dhttp(1), in the macros of man(7).
enum ManPage {
    private static let description = [
        "dhttp is an HTTP/1.1 and HTTP/2 client that connects to the address you choose. The URL keeps its name, and SNI, "
            + "the certificate check, Host, cookies and redirects all go by that name. Addresses come from --ip or "
            + "--resolve, and otherwise from HTTPDNS, DNS over HTTPS, --dns-servers and the system, in that order.",
        "The flags that curl also has keep its spelling, defaults and exit codes. Bodies go to standard output and "
            + "all else to standard error. A time is in seconds, or takes ms, s, m or h. "
            + "Most switches have an opposite, such as --no-silent.",
    ]

    private static let variables = [
        ("DHTTP_HTTPDNS_SECRET", "The signing secret, token or key of the HTTPDNS service"),
        ("DHTTP_HTTPDNS_KEY", "The key that encrypts queries to alibaba"),
        ("CURL_CA_BUNDLE", "The file of roots to trust, unless a flag names some"),
        ("NETRC", "The file that -n reads instead of ~/.netrc"),
        ("SSL_CERT_FILE, SSL_CERT_DIR", "The roots to trust instead of the system's, unless a flag names some"),
        ("SSLKEYLOGFILE", "A file to which the secrets of TLS are appended"),
        ("http_proxy, https_proxy, all_proxy, no_proxy", "The proxies to use without -x; load ignores them"),
        ("NO_COLOR", "Turns colour off"),
    ]

    private static let examples = [
        ("Fetch from one address, and verify the name:", "dhttp -L --ip 203.0.113.7 https://api.example.com/"),
        ("Find out which address of a name is bad, and why:", "dhttp inspect https://api.example.com/"),
        (
            "Put each address under load, and fail if it is slow:",
            "dhttp load https://api.example.com/ --rate 500 --max-p99 250ms"
        ),
        (
            "Find the highest rate that it can take:",
            "dhttp load https://example.com/ --rate 0..5000 --duration 2m --max-p99 250ms"
        ),
    ]

    static var text: String {
        var lines = [#".TH DHTTP 1 "" "dhttp \#(DirectClient.version)""#, ".nh", ".ad l"]
        lines += [".SH NAME", #"dhttp \- HTTP client that connects to a chosen address and keeps the name"#]
        lines += [".SH SYNOPSIS", ".nf"] + Subcommand.all.map { escaped($0.usage) } + [".fi"]
        lines += [".SH DESCRIPTION", description.map(escaped).joined(separator: "\n.PP\n")]
        lines += [".SH OPTIONS"] + Subcommand.transfer.groups.flatMap { [".SS " + $0.title] + items(of: $0) }
        lines += [".SH COMMANDS"] + Subcommand.named.flatMap(section)
        lines += [".SH WRITE-OUT VARIABLES", escaped(writeOut)]
        lines += [".SH ENVIRONMENT"] + variables.flatMap { item(bold($0), $1) }
        lines += [".SH EXIT STATUS", escaped(exitStatus)]
        lines += ExitStatus.all.flatMap { item(bold("\($0.code)"), $0.meaning) }
        lines += [".SH EXAMPLES", examples.map(example).joined(separator: "\n.PP\n")]
        lines += [".SH SEE ALSO", ".BR curl (1),", ".BR h2load (1)"]
        return lines.joined(separator: "\n") + "\n"
    }

    private static var writeOut: String {
        "In the format of -w, %header{NAME} stands for a header of the response, and %{json} for all the variables. "
            + "%{stdout} and %{stderr} choose where the rest goes, and %{onerror} drops it after a success. "
            + "The variables, each written as %{NAME}, are \(WriteOut.names.joined(separator: ", "))."
    }

    private static let exitStatus =
        "It is 0 after a success. With several URLs it is that of the last that failed. "
        + "A signal ends load with 128 and its number."

    /// Lists only the groups that a transfer lacks, and refers to the others.
    private static func section(for command: Subcommand) -> [String] {
        let common = Set(Subcommand.transfer.groups.map(\.title))
        let shared = command.groups.filter { common.contains($0.title) }.map { group in
            let isWhole = Subcommand.transfer.groups.contains {
                $0.title == group.title && $0.flags.count == group.flags.count
            }
            return group.title + (isWhole ? "" : " (\(group.flags.map { "--" + $0.name }.joined(separator: ", ")))")
        }.joined(separator: ", ")
        let own = command.groups.filter { !common.contains($0.title) }
        let reused = own.flatMap(\.flags).filter { flag in
            flag.letter != nil
                && Subcommand.transfer.flags.contains { $0.letter == flag.letter && $0.name != flag.name }
        }
        let caveats = reused.map { " Here \($0.spellings.joined(separator: " means "))." }.joined()
        return [
            ".SS " + escaped(command.usage),
            escaped("\(command.summary). It takes the flags under \(shared), and those below.\(caveats)"),
        ] + own.flatMap(items)
    }

    private static func items(of group: FlagGroup) -> [String] {
        group.flags.flatMap { flag in
            let value = flag.valueName.map { #" \fI\#(escaped($0))\fR"# } ?? ""
            return item(flag.spellings.map(bold).joined(separator: ", ") + value, flag.help)
        }
    }

    private static func item(_ term: String, _ meaning: String) -> [String] { [".TP", term, escaped(meaning + ".")] }

    private static func example(_ purpose: String, _ command: String) -> String {
        [escaped(purpose), ".IP", ".EX", escaped(command), ".EE"].joined(separator: "\n")
    }

    private static func bold(_ text: String) -> String { #"\fB\#(escaped(text))\fR"# }

    /// Keeps hyphens and quotes as they are typed, so that they can be searched for and copied.
    private static func escaped(_ text: String) -> String {
        let replacements: [Character: String] = ["\\": #"\e"#, "-": #"\-"#, "'": #"\(aq"#]
        return (text.hasPrefix(".") ? #"\&"# : "") + text.map { replacements[$0] ?? String($0) }.joined()
    }
}

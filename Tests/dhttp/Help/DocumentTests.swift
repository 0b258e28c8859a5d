import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct DocumentTests {
    private let scratch = try! Scratch()
    private let commands = Subcommand.all

    private func generate(_ kind: String) async throws -> String {
        try scratch.write("generated." + kind, await Program.dhttp.run(["--generate", kind]).output)
    }

    @Test func noCommandHasANameOrALetterTwice() {
        for spellings in commands.map({ $0.flags.flatMap(\.spellings) }) {
            #expect(Set(spellings).count == spellings.count)
        }
    }

    @Test(.needs("groff")) func theManPageRendersWithoutAWarningAndHasEveryFlag() async throws {
        let page = try await Program("groff").run(["-man", "-ww", "-Tutf8", "-P-cbou", generate("man")])
        #expect(page.status == 0, "\(page.errors)")
        #expect(page.errors.isEmpty, "\(page.errors)")
        let text = page.text.split(whereSeparator: \.isWhitespace).joined(separator: " ")
        for flag in commands.flatMap(\.flags) {
            #expect(text.contains("\(flag.signature) \(flag.help)."), "\(flag.name)")
        }
        #expect(text.contains("Here -n means --requests. Here -c means --connections. Here -m means --streams."))
        for status in ExitStatus.all { #expect(text.contains("\(status.code) \(status.meaning).")) }
        for name in WriteOut.names { #expect(text.contains(name)) }
    }

    @Test func theCompletionsHaveEveryFlag() {
        let (bash, zsh) = (BashCompletion.script, ZshCompletion.script)
        for name in commands.flatMap(\.flags).flatMap(\.names) {
            #expect(bash.contains("--\(name) ") || bash.contains("--\(name)'"), "\(name)")
            #expect(zsh.contains("*--\(name)[") || zsh.contains("*--\(name)=["), "\(name)")
        }
    }

    /// What is typed after `dhttp`, and what a tab makes of it in a folder with `notes.txt` and `nest/`.
    static let lines = [
        ("ins", "inspect "), ("--compr", "--compressed "), ("load --no-res", "load --no-resume "),
        ("--no-res", "--no-res"),
        ("--httpdns tencent-a", "--httpdns tencent-aes "), ("resolve --format=j", "resolve --format=json "),
        ("-X PAT", "-X PATCH "), ("--cacert no", "--cacert notes.txt "), ("-sSo no", "-sSo notes.txt "),
        ("--capath n", "--capath nest/"), ("-d @no", "-d @notes.txt "), ("-F a=@ne", "-F a=@nest/"), ("-d no", "-d no"),
        ("-c no", "-c notes.txt "), ("load -c no", "load -c no"), ("report no", "report notes.txt "),
        ("https://a.test:1/ -H 'A: b' --timi", "https://a.test:1/ -H 'A: b' --timings "), ("-v ins", "-v ins"),
    ]

    /// zsh's zpty gives the shell a terminal. Each line is completed, and then printed instead of being run.
    @Test(.needs("zsh", "bash"), arguments: ["bash", "zsh"]) func aTabCompletesInARealShell(shell: String) async throws
    {
        let script = try await generate(shell)
        try scratch.write("notes.txt", "")
        mkdir(scratch["nest"], 0o700)
        let (start, setUp) =
            shell == "bash"
            ? ("bash --norc -i", #"record() { echo "$READLINE_LINE" >>lines; }; bind -x '"\C-t": record'"#)
            : (
                "zsh -fi",
                "autoload compinit; compinit -uD; record() { print -r -- $BUFFER >>lines }; zle -N record; "
                    + "bindkey -e; bindkey '^T' record"
            )
        let driver = """
            cd \(scratch.path); zmodload zsh/zpty; zpty shell \(start)
            zpty -w shell "$1; source \(script); PS1=ready\\$((1+1))"; zpty -r shell output '*ready2*'; shift
            for line; do zpty -wn shell "dhttp $line"$'\\t\\C-t\\C-u'; done
            zpty -w shell exit; zpty -r shell >/dev/null
            """
        _ = try await Program("zsh").run(
            ["-fc", driver, "driver", setUp] + Self.lines.map(\.0),
            environment: ["TERM": "vt100", "HOME": scratch.path, "INPUTRC": "/dev/null"])
        #expect(
            try scratch.read("lines").text.split(separator: "\n").map(String.init) == Self.lines.map { "dhttp " + $0.1 }
        )
    }
}

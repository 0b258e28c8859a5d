import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct ConfigFileTests {
    let dhttp = CommandRunner()

    @Test(arguments: SavedForm.allCases) func configAndNetrcFilesWorkAsTheyAreSaved(form: SavedForm) async throws {
        let server = try TestServer.answering()
        let netrc = "# mine\nmacdef init\nlogin x\n\nmachine A.Example.Test\n\tLOGIN me\n\tpassword\n\"é #\"\n"
        let config = """

              # note
            netrc-file = \(try dhttp.scratch.write("netrc", form.bytes(of: netrc)))
            header:"X-A: é\\tb"  # note
            --url \(server.url())
            """
        let result = try await dhttp("-K", dhttp.scratch.write("config", form.bytes(of: config)))
        #expect(result.errors == "")
        #expect(server.requests.map { $0.headers["x-a"] } == ["é\tb"])
        #expect(server.requests.map { $0.headers["authorization"] } == ["Basic bWU6w6kgIw=="])
    }

    @Test(arguments: [
        ("-K", "silent\n\nuser me hunter2", "needs double quotes"), ("-K", "\n\nuser \"hunter2", "not closed"),
        ("-K", "\n\nsilent hunter2", "takes no value"), ("-K", "\n\nretry hunter2", "a whole number"),
        ("-K", "\n\naws-sigv4 = hunter2", "flag of curl"), ("-K", "\n\nuser", "needs a value"),
        ("--netrc-file", "machine a.test\n\npassword a hunter2", "needs double quotes"),
        ("--netrc-file", "\n\npassword hunter2", "before any machine"),
        ("--netrc-file", "default\n\nlogin", "no value"),
    ])
    func anErrorNamesTheLineAndNoSecret(flag: String, text: String, reason: String) async throws {
        let errors = try await dhttp(flag, dhttp.scratch.write("file", text), "a.test:1").errors
        #expect(errors.contains("Line 3 of"))
        #expect(errors.contains(reason))
        #expect(!errors.contains("hunter2"))
    }

    @Test func aFileThatNamesItselfEnds() async throws {
        let path = try dhttp.scratch.write("loop", "config \(dhttp.scratch["loop"])\n-K \(dhttp.scratch["loop"])")
        #expect(try await dhttp("-K", path).errors.contains("Does one name itself?"))
    }

    @Test func parsingReadsNoFile() throws {
        let words = "-H @no -d @no -F a=@no;headers=@no -w @no --cacert no a.test -o x b.test --next -T no c.test"
        let invocation = try Invocation(FlagParser(for: .transfer).items(in: words.components(separatedBy: " ")))
        let transfers = try invocation.transfers()
        #expect(transfers.map(\.part) == [0, 0, 1])
        #expect(transfers.map(\.target) == [.file("x"), .standardOutput, .standardOutput])
        #expect(transfers.map(\.upload) == [nil, nil, "no"])
    }

    @Test(arguments: [
        (["--aws-sigv4"], "--aws-sigv4 is a flag of curl that dhttp does not have."), (["-sj"], "-j is a flag of curl"),
        (["--no-tcp-nodelay"], "is a flag of curl"), (["--zebra"], "Unknown flag --zebra. Try"),
        (["resolve", "-o", "x"], "means nothing to dhttp resolve"),
        (["-C", "-", "-r", "1"], "cannot be given with --range"),
    ])
    func aFlagThatCannotBeUsedIsNamed(words: [String], message: String) async throws {
        let result = try await dhttp.run(words)
        #expect(result.status == 2)
        #expect(result.errors.contains(message))
    }

    @Test(arguments: ["-L", "--location-trusted"]) func aNetrcLoginGoesOnlyToItsOwnHost(flag: String) async throws {
        let other = try TestServer.answering()
        let server = try TestServer.answering { _ in .redirect(to: other.url(host: "b.example.test")) }
        let netrc = try dhttp.scratch.write("netrc", "machine a.example.test login a password b default login c")
        _ = try await dhttp(flag, "--netrc-file", netrc, server.url())
        #expect((server.requests + other.requests).map { $0.headers["authorization"] } == ["Basic YTpi", nil])
    }
}

/// How editors and shells save text.
enum SavedForm: CaseIterable {
    case unix, notepad, powerShell, oldMac

    func bytes(of text: String) -> [UInt8] {
        let windows = "\u{FEFF}" + text.replacing("\n", with: "\r\n")
        switch self {
        case .unix: return text.bytes
        case .notepad: return windows.bytes
        case .powerShell: return windows.utf16.flatMap { [UInt8($0 & 0xFF), UInt8($0 >> 8)] }
        case .oldMac: return text.replacing("\n", with: "\r").bytes
        }
    }
}

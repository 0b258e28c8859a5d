import DirectHTTP
import Foundation
import Testing

@testable import dhttp

/// What is sent is what was written, or the run is refused before it starts.
@Suite(.takesTurns) struct LoadInputTests {
    let dhttp = CommandRunner()
    let server = try! TestServer.answering(tls: nil)

    private func refusal(_ words: [String], path: String = "/") async throws -> String {
        let result = try await dhttp.run(["load", server.url(path), "--ip", "127.0.0.1", "-n", "1"] + words)
        #expect(result.status != 0)
        #expect(server.connectionCount == 0)
        return result.errors
    }

    private func table(of count: Int) throws -> String {
        try dhttp.scratch.write("rows", "id\n" + (0..<count).map { "\($0)\n" }.joined())
    }

    // MARK: Rows

    @Test(arguments: [(9.0, 1.0), (0.9, 0.1001)]) func eachRequestOfAMixGoesThroughAllRows(read: Double, write: Double)
        async throws
    {
        let mix = try dhttp.scratch.write(
            "mix",
            """
            {"name": "read", "weight": \(read), "url": "/read/{{id}}"}
            {"name": "write", "weight": \(write), "url": "/write/{{id}}"}
            """)
        _ = try await dhttp.load(server.url(), "-n 100 -c 1 --mix \(mix) --rows \(table(of: 10))")
        #expect(Set(server.requests.map(\.target)).count == 20)
    }

    @Test(.needsLoopbackAddresses, arguments: [(4, 1), (8, 2)]) func eachAddressGoesThroughAllRows(
        requests: Int, uses: Int
    ) async throws {
        let first = try TestServer.answering(tls: nil, address: .loopback(51))
        let second = try TestServer.answering(tls: nil, address: .loopback(52), port: first.port)
        _ = try await dhttp.load(
            first.url("/{{id}}"), "-n \(requests) --rate 20 --grace 30 --rows \(table(of: 4))",
            ip: "127.0.0.51,127.0.0.52")
        let targets = [first, second].map { $0.requests.map(\.target) }
        #expect(targets.map { Set($0).count } == [requests / 2, requests / 2])
        #expect(targets.joined().sorted() == (0..<4).flatMap { repeatElement("/\($0)", count: uses) })
    }

    @Test(arguments: [
        "Export of 3 March, 2026\nid;age\n1;21\n", "id, age\n1, 21\n", "id , \"age\"\n\"1\" , 21 \n",
        "The \"March\" export;;\n;;\n# by id\nid;age;a,b,c,d\n1;21;x\n", "id,age\n1,21\nid,age\n",
        "```csv\nid,age\n1,21\n```\n",
    ])
    func theHeadingIsTheRowWithTheColumnsInUse(table: String) async throws {
        let rows = try dhttp.scratch.write("rows", table)
        _ = try await dhttp.load(server.url("/{{id}}"), #"-n 2 --rows \#(rows) --json {"age":{{age}}}"#)
        #expect(server.requests.map { $0.target + $0.body.text } == [#"/1{"age":21}"#, #"/1{"age":21}"#])
    }

    @Test(arguments: ["\n", "\r\n", "\r"]) func rowsHaveTheSpreadsheetsNumbers(end: String) async throws {
        let text = "\nid,note\n1,\"two\nlines\"\n\n,\n2,x\n".replacing("\n", with: end)
        let rows = try dhttp.scratch.write("rows", text)
        _ = try await dhttp.load(server.url("/{{id}}"), "-n 2 -c 1 --rows \(rows) --log \(dhttp.scratch["log"])")
        let log = try dhttp.scratch.read("log").text.split(separator: "\n")
        #expect(log.map { $0.split(separator: ",")[2] } == ["row", "3", "6"])
    }

    @Test(arguments: [
        ("PK\u{3}\u{4}\u{0}", "Save it as CSV"), ("id;n\n1;12,5\n", "Row 2 of --rows: its n has a comma"),
        ("id,n\n1,2\n\n2,N/A\n", "Row 4 of --rows: its n is text"), ("id,n\n1,2\nTotal,2\n", "row of totals"),
        ("id,n\n,2\n", "its id is empty"), ("id,n\n1,$5.50\n", "a currency"), ("id,n\n1,5 kg\n", "a unit"),
    ])
    func aTableThatWouldBeMisreadIsRefused(table: String, cause: String) async throws {
        let words = ["--rows", try dhttp.scratch.write("rows", table), "--json", "[{{n}}]"]
        #expect(try await refusal(words, path: "/{{id}}").contains(cause))
    }

    @Test func aSpreadsheetsTruthValuesAreJSONs() async throws {
        let rows = try dhttp.scratch.write("rows", "on\nTRUE\nFalse\n")
        _ = try await dhttp.load(server.url(), "-n 2 -c 1 --rows \(rows) --json [{{on}}]")
        #expect(server.requests.map(\.body.text) == ["[true]", "[false]"])
    }

    // MARK: Placeholders

    @Test(arguments: [["-H", "X: {{id}}"], ["--json", "[{{id}}]"], ["--url-query", "a={{id}}"], ["-F", "a={{id}}"]])
    func aColumnNeedsATable(words: [String]) async throws {
        #expect(try await refusal(words).contains("{{id}} needs --rows"))
    }

    @Test(arguments: ["--user", "--oauth2-bearer", "--request-target", "--expect-body"])
    func aPlaceholderThatCannotBeFilledInIsRefused(flag: String) async throws {
        let errors = try await refusal([flag, "/hush:{{id}}", "--rows", table(of: 1)], path: "/{{id}}")
        #expect(errors.contains("in \(flag)"))
        #expect(!errors.contains("hush"))
    }

    @Test(arguments: [#""expectBody": "{{id}}""#, #""url": "http://{{id}}:b@a.example.test:PORT/{{id}}""#])
    func aPlaceholderThatAMixCannotFillInIsRefused(member: String) async throws {
        let line = #"{"name": "a", \#(member)}"#.replacing("PORT", with: "\(server.port)")
        let words = try ["--mix", dhttp.scratch.write("mix", line), "--rows", table(of: 1)]
        #expect(try await refusal(words, path: "/{{id}}").contains("cannot be filled in"))
    }

    @Test func bracesAreSentOnPurpose() async throws {
        _ = try await dhttp.load(server.url("/{{id}}"), "-n 1 --no-placeholders -d {{$uuid}} --oauth2-bearer {{t}}")
        #expect(server.requests.map { $0.target + $0.body.text } == ["/{{id}}{{$uuid}}"])
    }

    @Test(arguments: [("-T ", 0), ("-F f=@", 0), ("--json @", 1 << 20)])
    func aFileIsFilledIn(flag: String, padding: Int) async throws {
        let file = try dhttp.scratch.write("file", "[{{id}}]" + String(repeating: " ", count: padding))
        _ = try await dhttp.load(server.url("/{{id}}"), "-n 1 --rows \(table(of: 1)) \(flag)\(file)")
        #expect(server.requests[0].body.contains("[0]".bytes))
    }

    @Test func aFileTooLargeToFillInIsRefused() async throws {
        let file = try dhttp.scratch.write("file", "{{$uuid}}".bytes + [UInt8](repeating: 32, count: 16 << 20))
        #expect(try await refusal(["-T", file]).contains("cannot be filled in"))
    }

    @Test func aValueStaysInAPartsFileName() async throws {
        let (rows, file) = try (dhttp.scratch.write("rows", "v\n\"a\"\"\nb\""), dhttp.scratch.write("file", "x"))
        _ = try await dhttp.load(server.url("/?{{v}}"), "-n 1 --rows \(rows) -F f=@\(file);filename={{v}}.txt")
        #expect(server.requests[0].body.text.contains(#"filename="a%22%0Ab.txt""#))
    }

    // MARK: A mix and the flags

    @Test(arguments: [#""{\"v\":\"{{v}}\"}""#, #"{"v":"{{v}}"}"#], ["application/json", "application/vnd.api+json"])
    func aMixsBodyHasTheFlagsTypeAndMethod(body: String, type: String) async throws {
        let mix = try dhttp.scratch.write("mix", #"{"name": "a", "body": \#(body)}"#)
        let rows = try dhttp.scratch.write("rows", "v\na\\b")
        _ = try await dhttp.load(server.url(), "-n 1 --mix \(mix) --rows \(rows) -X PUT -H Content-Type:\(type)")
        let request = server.requests[0]
        #expect(request.method == "PUT")
        #expect(request.headers["content-type"] == type)
        #expect(try JSONDecoder().decode([String: String].self, from: Data(request.body)) == ["v": "a\\b"])
    }

    // MARK: Other tools' flags

    @Test(arguments: [
        ("-t2 -c10 -d30s", "--duration"), ("-d 30", "--duration"), ("-z 10s", "--duration"), ("-D 10", "--duration"),
        ("-t30S", "--duration"), ("-duration=30s", "--duration"), ("-rate=50", "--rate"), ("-R2000", "--rate"),
        ("-r 50", "--rate"), ("-m POST", "-X"), ("-T application/json", "Content-Type"), ("--max-p99 50", "50ms"),
        ("--max-error-rate 0.5", "0.5%"),
    ])
    func anotherToolsSpellingIsRefusedWithOurs(flags: String, advice: String) async throws {
        #expect(try await refusal(flags.split(separator: " ").map(String.init)).contains(advice))
    }

    /// Only parsed, since what follows the switch would be taken for a host.
    @Test(arguments: [["-q", "50"], ["-s", "post.lua"]]) func anotherToolsValueIsNotTakenForAURL(words: [String]) throws
    {
        let parser = FlagParser(for: try #require(Subcommand.named.first { $0.name == "load" }))
        #expect(throws: Failure.self) { try parser.items(in: words) }
    }

    @Test func aBodyThatLooksLikeATimeIsSentOnPurpose() async throws {
        _ = try await dhttp.load(server.url(), "-n 1 --data 30s")
        #expect(server.requests.map(\.body.text) == ["30s"])
    }
}

import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct VaryingRequestTests {
    let dhttp = CommandRunner()
    let server = try! TestServer.answering(tls: nil) {
        Answer($0.target.hasPrefix("/missing") ? 404 : 200, body: "all well")
    }

    @Test(arguments: SavedForm.allCases, [",", ";", "\t"]) func aTableWorksAsItIsSaved(
        form: SavedForm, separator: String
    ) throws {
        let text = "ID|\"Full, name\"\n1|\" é \"\n\n|\n2|\"a|\"\"b\"\"\"\n"
        let path = try dhttp.scratch.write("rows", form.bytes(of: text.replacing("|", with: separator)))
        let table = try RowTable(Input(path).text(limit: 1000), named: path, using: ["id"])
        #expect(table.columns == ["id", "full, name"])
        #expect((0..<table.count).map { table[$0, 1].text } == [" é ", "a\(separator)\"b\""])
    }

    @Test(arguments: [("price\n1,5\n", "1,5"), ("sep=;\r\na,b;c\r\n1,2;3", "1,2")])
    func aCommaThatSeparatesNothingStays(text: String, cell: String) throws {
        #expect(try RowTable(text.bytes, named: "", using: [])[0, 0].text == cell)
    }

    @Test func aValueStaysTextEverywhere() async throws {
        let rows = try dhttp.scratch.write("rows", "v,n\n\"a/b?c=\"\"é\"\"&d\\\",seven\nx,\"1,\"\"admin\"\":true\"\n")
        _ = try await dhttp.load(
            server.url("/u/{{v}}?i={{$counter}}"), "-n 3 -c 1 --rows \(rows) -H X-V:{{V}} -H X-Id:{{$uuid}}", "--json",
            #"{"v":"{{v}}","n":{{ n }}}"#)
        #expect(
            server.requests.map(\.target) == [
                "/u/a%2Fb%3Fc%3D%22%C3%A9%22%26d%5C?i=1", "/u/x?i=2", "/u/a%2Fb%3Fc%3D%22%C3%A9%22%26d%5C?i=3",
            ])
        let bodies = try server.requests.map { try JSONSerialization.jsonObject(with: Data($0.body)) as? [String: Any] }
        #expect(bodies.map { $0?["v"] as? String } == server.requests.map { $0.headers["x-v"] })
        #expect(bodies[0]?["n"] as? String == "seven")
        #expect(bodies[1]?["n"] as? String == "1,\"admin\":true")
        #expect(Set(server.requests.compactMap { $0.headers["x-id"].flatMap(UUID.init) }).count == 3)
    }

    @Test func formsLoginsAndCookiesWork() async throws {
        let rows = try dhttp.scratch.write("rows", "full name\na&b c")
        let file = try dhttp.scratch.write("file", "{{kept}}")
        _ = try await dhttp.load(
            server.url(), "-n 1 --rows \(rows) -u a:b -b c=d", "--data-urlencode", "q={{full name}}")
        _ = try await dhttp.load(server.url(), "-n 2 --rows \(rows) -F f=@\(file)", "-F", "q={{full name}}")
        #expect(server.requests[0].body.text == "q=a%26b%20c")
        #expect(server.requests[0].headers["authorization"] == "Basic YTpi")
        #expect(server.requests[0].headers["cookie"] == "c=d")
        #expect(server.requests[2].body.text.contains(/\{\{kept\}\}\r\n(?s).*\r\na&b c\r\n--/))
        #expect(server.requests[2].headers["content-type"]?.contains("boundary=") == true)
    }

    @Test(arguments: [
        ("jsonp={{v}}", "<b>"), ("a= {{v}};type=text/xml", "&#60;b&#62;"), ("a={{v}};type=a/json", "\"<b>\""),
    ])
    func aPartOfAFormIsEscapedByItsOwnType(part: String, sent: String) async throws {
        _ = try await dhttp.load(server.url(), "-n 1 --rows \(dhttp.scratch.write("rows", "v\n<b>"))", "-F", part)
        #expect(server.requests[0].body.text.contains("\r\n\r\n\(sent)\r\n"))
    }

    @Test(arguments: ["0", "-1.5", "1e5", "1E+05", "-0.1e-2"], ["01", "1.", ".5", "1e", "+1", "1e5x", "-", ""])
    func onlyANumberOfJSONGoesWithoutQuotes(number: String, other: String) {
        var template = Template()
        template.append("[{{a}},{{b}}]".utf8, in: .json) { _ in true }
        #expect(template.filled { [number, other][$0].bytes[...] }.text == "[\(number),\"\(other)\"]")
    }

    @Test func everyURLOfAListHasTheBodyFilledIn() async throws {
        let list = try dhttp.scratch.write("urls", "/a\n/b\n")
        _ = try await dhttp.load(server.url(), "-n 2 -c 1 --urls \(list) -d n={{$counter}}")
        #expect(server.requests.map { $0.target + " " + $0.body.text } == ["/a n=1", "/b n=2"])
    }

    @Test(.needsLoopbackAddresses) func aProxyIsAskedForEachAddress() async throws {
        let proxy = try TestServer(tls: nil) { peer in
            _ = try peer.readRequest()
            try peer.write("HTTP/1.1 403 No\r\n\r\n")
        }
        _ = try await dhttp.load(
            "https://a.example.test/", "-n 2 -x 127.0.0.1:\(proxy.port)", ip: "127.0.0.2,127.0.0.3")
        #expect(proxy.requests.map(\.target).sorted() == ["127.0.0.2:443", "127.0.0.3:443"])
    }

    @Test(arguments: [
        ("a\n1", "/{{b}}", "{{b}} must name one column"), ("a,A\n1,2", "/{{a}}", "must name one column"),
        ("a\n1\n..", "/{{a}}", "Row 3 of --rows"), ("h\n\"x\r\nEvil: 1\"", "/", "would break a header"),
        ("a,b\n1,2\n3", "/{{a}}", "Row 3 of"), ("a\n\"1", "/{{a}}", "not closed"),
        ("a\n", "/{{a}}", "at least one row"),
    ])
    func aBadTableIsRefusedBeforeTheRun(table: String, path: String, message: String) async throws {
        let header = table.hasPrefix("h") ? ["-H", "X: {{h}}"] : []
        let result = try await dhttp.run(
            ["load", server.url(path), "--ip", "127.0.0.1", "-n", "1", "--rows", dhttp.scratch.write("rows", table)]
                + header)
        #expect(result.errors.contains(message))
        #expect(server.connectionCount == 0)
    }

    @Test func aMixKeepsItsWeightsNamesAndChecks() async throws {
        let mix = #"""
            {"name": "read", "weight": 0.6, "url": "/read"}
            {"name": "=write", "weight": 0.2, "method": "put", "headers": {"X-N": 1}, "body": {"id": 12345678901234567890}}
            {"name": "gone", "weight": 0.2, "url": "missing", "expectStatus": 404}
            """#
        let path = try dhttp.scratch.write("mix", SavedForm.notepad.bytes(of: mix))
        let (report, status, _) = try await dhttp.load(
            server.url(), "-n 20 --mix \(path) --log \(dhttp.scratch["log"])")
        #expect(status == 0)
        #expect(report.requests.mapValues(\.successes) == ["read": 12, "=write": 4, "gone": 4])
        let write = try #require(server.requests.first { $0.method == "PUT" })
        #expect(write.body.text == #"{"id":12345678901234567890}"#)
        #expect(write.headers["x-n"] == "1")
        let log = try dhttp.scratch.read("log").text.split(separator: "\n")
        #expect(log.count == 21)
        #expect(log.count { $0.contains(#","'=write",,127.0.0.1:\#(server.port),200,success,"#) } == 4)
    }

    @Test(arguments: [
        ("/", "--expect-body well", 4), ("/", "--expect-body well --expect-body ill", 0),
        ("/", "--expect-status 201,3xx", 0),
        ("/missing", "--expect-status 2XX,404", 4), ("/missing", "--expect-body well", 0),
    ])
    func checksDecideWhatSucceeds(path: String, flags: String, successes: Int) async throws {
        let (report, status, _) = try await dhttp.load(server.url(path), "-n 4 " + flags)
        #expect(report.total.successes == successes)
        #expect(status == (successes == 0 ? 22 : 0))
    }

    @Test func aTextIsFoundAtAnyCut() {
        let body = "xxneedlexx".bytes
        for size in 1...body.count {
            var search = TextSearch(for: ["needle".bytes])
            for start in stride(from: 0, to: body.count, by: size) { search.read(Array(body[start...].prefix(size))) }
            #expect(search.hasFoundAll)
        }
    }

    @Test(arguments: [3, 500]) func theFailingPathOfAListIsNamed(count: Int) async throws {
        let list = try dhttp.scratch.write("list", (1..<count).map { "/\($0)\n" }.joined() + "/missing?key=hush")
        let (report, _, _) = try await dhttp.load(server.url(), "-n \(count) --urls \(list)")
        let name = "GET /missing" + (count > 200 ? " (failures only)" : "")
        #expect(Assessment(of: report).findings.first == "\(name) failed 1 of 1 request, all with status 404.")
    }
}

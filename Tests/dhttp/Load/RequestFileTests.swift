import Testing

@testable import dhttp

/// A mix, steps and targets are one kind of file.
@Suite(.takesTurns) struct RequestFileTests {
    let scratch = try! Scratch()

    private func entries(_ bytes: [UInt8], of kind: RequestLine.Kind) throws -> [RequestFile.Entry] {
        try RequestFile.entries(
            inFile: scratch.write("file", bytes), of: kind, base: TypedURL("a.test".bytes, defaultScheme: "http"))
    }

    private func refusal(of text: String, as kind: RequestLine.Kind) -> String {
        #expect(throws: Failure.self) { try entries(text.bytes, of: kind) }?.message ?? ""
    }

    @Test(arguments: SavedForm.allCases, RequestLine.Kind.allCases)
    func aFileWorksAsItIsSaved(form: SavedForm, kind: RequestLine.Kind) throws {
        let text = "# A comment\n{\"name\": \"é\", \"url\": \"/a\"}\n\n  {\"name\": \"b\"}\n"
        #expect(try entries(form.bytes(of: text), of: kind).map { $0.name + $0.line.url.target } == ["é/a", "b/"])
    }

    @Test(
        arguments: [
            (#"{"name":"b","path":"/"}"#, "is none of"), ("{}", "needs a name"), ("[", "whole JSON object"),
            (#"{"name":"a"}"#, "name is taken"), (#"{"name":"b","expectStatus":"ok"}"#, "expectStatus must be codes"),
            (#"{"name":"b","url":"http://a b/"}"#, "host"),
        ], RequestLine.Kind.allCases)
    func aBadLineIsNamed(bad: (line: String, reason: String), kind: RequestLine.Kind) {
        let message = refusal(of: "{\"name\":\"a\"}\n" + bad.line, as: kind)
        #expect(message.contains("Line 2 of"))
        #expect(message.contains(bad.reason))
    }

    @Test(arguments: [
        (RequestLine.Kind.mix, #""weight":-1"#, "weight must be"), (.mix, #""pause":1"#, "only for --steps"),
        (.steps, #""weight":1"#, "only for --mix"), (.targets, #""capture":{}"#, "only for --steps"),
        (.steps, #""capture":{"t":"auth.token"}"#, "must be a JSON Pointer"),
        (.steps, #""capture":{"t":"/a~2"}"#, "must be a JSON Pointer"),
        (.steps, #""capture":{"t":"/a","T":"/b"}"#, "a name of its own"),
        (.steps, #""capture":{"$uuid":"/a"}"#, "a name of its own"), (.steps, #""capture":"/a""#, "must be an object"),
        (.steps, #""pause":"3..1""#, "pause must be"), (.steps, #""pause":"2h""#, "up to an hour"),
        (.targets, #""expiresWithin":"soon""#, "a number of days"),
        (.targets, #""followRedirects":1"#, "true or false"),
    ])
    func aMemberOfOneKindIsChecked(kind: RequestLine.Kind, member: String, reason: String) {
        #expect(refusal(of: #"{"name":"a",\#(member)}"#, as: kind).contains(reason))
    }

    @Test(arguments: RequestLine.Kind.allCases) func tooManyLinesAndNoneAreRefused(kind: RequestLine.Kind) {
        #expect(refusal(of: (0...200).map { "{\"name\":\"\($0)\"}\n" }.joined(), as: kind).contains("at most 200"))
        #expect(refusal(of: "# nothing\n", as: kind).contains("has no request"))
    }

    @Test(arguments: [
        ("0.5", 500_000...500_000), (#""100..200ms""#, 100_000...200_000), (#""500ms..2s""#, 500_000...2_000_000),
    ])
    func aPauseIsATimeOrARange(text: String, pause: ClosedRange<Int>) throws {
        #expect(try entries(#"{"name":"a","pause":\#(text)}"#.bytes, of: .steps)[0].pause == pause)
    }

    @Test(arguments: [
        ("/a~1b/~0~01", JSONPointer.Target.scalar("é\"")), ("/list/1/id", .scalar("12345678901234567890123")),
        ("/list/0", .scalar("true")), ("/7", .scalar("-1.5")), ("/", .scalar("")), ("/list/2", .other), ("", .other),
        ("/list/3", .missing), ("/list/01", .missing), ("/list/-", .missing), ("/7/x", .missing), ("/LIST", .missing),
        ("/huge", .other),
    ])
    func aPointerLeadsToItsValue(text: String, target: JSONPointer.Target) throws {
        let document =
            #"{"a/b": {"~~1": "\u00e9\""}, "list": [true, {"id": 12345678901234567890123}, null], "7": -1.5, "": "", "#
            + #""huge": 1000000000000000000000000000000000000000001}"#
        #expect(JSONPointer.targets(of: [try #require(JSONPointer(text))], in: document.bytes) == [target])
    }
}

import DirectHTTP
import Testing

@Suite(.takesTurns) struct EventStreamTests {
    func splits(of text: String) -> [[[UInt8]]] {
        let bytes = text.bytes
        return (0...bytes.count).map { [Array(bytes[..<$0]), Array(bytes[$0...])] } + [bytes.map { [$0] }]
    }

    func events(in pieces: [[UInt8]], limit: Int = 100) throws -> [ServerSentEvent] {
        var (parser, events) = (EventStreamParser(limit: limit), [ServerSentEvent]())
        for piece in pieces {
            parser.feed(piece)
            while let event = try parser.next() { events.append(event) }
        }
        return events
    }

    @Test(arguments: [
        ("\u{FEFF}a\r\n\r\nbé\rc\n\u{FEFF}d", ["a", "", "bé", "c", "\u{FEFF}d"]), ("a\n", ["a"]), ("\n\r", ["", ""]),
        ("", []), ("\u{FEFF}", []),
    ])
    func linesAreTheSameAtAnySplit(text: String, expected: [String]) throws {
        for pieces in splits(of: text) {
            var (splitter, lines) = (LineSplitter(limit: 4), [[UInt8]]())
            for piece in pieces {
                splitter.feed(piece)
                while let line = try splitter.next() { lines.append(line) }
            }
            lines += splitter.finish().map { [$0] } ?? []
            #expect(lines == expected.map(\.bytes))
        }
    }

    @Test func eventsFollowTheStandardAtAnySplit() throws {
        let text =
            "\u{FEFF}data:first\n\n: comment\nevent: add\r\nid: 7\r\nretry: 1500\r\ndata:  two\r\ndata\r\ndata: é\r\n\r\n"
            + "event: unsent\nretry: 1s\nid: a\0b\n\nData: no\ndata\r\rid\ndata: a:b\n\ndata: cut\n"
        let retry = Duration.milliseconds(1500)
        let expected = [
            ServerSentEvent(data: "first"), ServerSentEvent(name: "add", data: " two\n\né", id: "7", retry: retry),
            ServerSentEvent(data: "", id: "7", retry: retry), ServerSentEvent(data: "a:b", retry: retry),
        ]
        for pieces in splits(of: text) { #expect(try events(in: pieces) == expected) }
    }

    @Test(arguments: [
        ": a comment with no end", "data:abcd\ndata:abcd\ndata:a\n", String(repeating: "data\n", count: 12),
    ])
    func aLineOrAnEventPastTheLimitFailsBeforeItEnds(text: String) {
        for pieces in splits(of: text) { expectError(.bodyTooLarge) { try events(in: pieces, limit: 10) } }
    }

    @Test func anEventMayFillTheLimit() throws {
        #expect(try events(in: ["data:abcd\ndata:abcde\n\n".bytes], limit: 10).map(\.data) == ["abcd\nabcde"])
    }
}

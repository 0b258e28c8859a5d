@testable import DirectHTTPCore

/// Input: whether the limit is tight, then a body that is read as lines and as server-sent events.
enum EventsTarget: FuzzTarget {
    private struct Read<Item: Equatable>: Equatable {
        var items: [Item] = []
        var refusal: Refusal?
    }

    static func run(_ input: inout Input) {
        let limit = input.choice([1 << 20, 12])
        let bytes = input.rest()
        let wholeLines = lines(of: [bytes], limit: limit)
        let wholeEvents = events(of: [bytes], limit: limit)
        for pieces in bytes.splits {
            requireEqual(lines(of: pieces, limit: limit), wholeLines, "the split does not matter to lines")
            requireEqual(events(of: pieces, limit: limit), wholeEvents, "the split does not matter to events")
        }
        require(wholeLines.items.allSatisfy { $0.count <= limit }, "a line fits the limit")
        if wholeLines.refusal == nil {
            let text = bytes.trimmingPrefix([0xEF, 0xBB, 0xBF]).filter { !$0.isOne(of: "\r\n") }
            requireEqual(Array(wholeLines.items.joined()), text, "lines hold all but the endings")
        }
        for event in wholeEvents.items {
            require(event.data.unicodeScalars.count <= limit, "an event fits the limit")
            let data = event.data.bytes.split(separator: .lineFeed, omittingEmptySubsequences: false)
            let written =
                "event: \(event.name)\n".bytes + data.flatMap { "data: ".bytes + $0 + [.lineFeed] } + [.lineFeed]
            requireEqual(
                events(of: [written], limit: .max).items, [ServerSentEvent(name: event.name, data: event.data)],
                "reading undoes writing")
        }
    }

    private static func lines(of pieces: [[UInt8]], limit: Int) -> Read<[UInt8]> {
        var read = Read<[UInt8]>()
        var splitter = LineSplitter(limit: limit)
        let outcome = attempt {
            for piece in pieces {
                splitter.feed(piece)
                while let line = try splitter.next() { read.items.append(line) }
            }
            if let last = splitter.finish() { read.items.append(last) }
        }
        read.refusal = outcome.refusal
        return read
    }

    private static func events(of pieces: [[UInt8]], limit: Int) -> Read<ServerSentEvent> {
        var read = Read<ServerSentEvent>()
        var parser = EventStreamParser(limit: limit)
        let outcome = attempt {
            for piece in pieces {
                parser.feed(piece)
                while let event = try parser.next() { read.items.append(event) }
            }
        }
        read.refusal = outcome.refusal
        return read
    }
}

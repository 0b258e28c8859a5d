/// Reads `text/event-stream` (the HTML standard, section 9.2.6). An event that the end of the body cuts off is dropped.
///
/// Call `next` until it returns nil, then `feed`.
package struct EventStreamParser: Sendable {
    private let limit: Int
    private var lines: LineSplitter
    private var name = ""
    /// Each line with a line feed after it.
    private var data: [UInt8] = []
    /// It counts only once its event is whole.
    private var id: String?
    package private(set) var lastID: String?
    package private(set) var retry: Duration?

    /// The limit holds for each line, and for an event's data.
    package init(limit: Int, lastID: String? = nil) {
        (id, self.lastID) = (lastID, lastID)
        self.limit = max(0, limit)
        lines = LineSplitter(limit: limit)
    }

    package mutating func feed(_ bytes: [UInt8]) { lines.feed(bytes) }

    package mutating func next() throws(DirectError) -> ServerSentEvent? {
        while true {
            guard data.count - 1 <= limit else { throw .tooLong("an event", limit) }
            guard let line = try lines.next() else { return nil }
            if !line.isEmpty {
                read(line[...])
            } else if let event = dispatch() {
                return event
            }
        }
    }

    private mutating func read(_ line: ArraySlice<UInt8>) {
        var field = line
        let value = (field.removeSuffix(from: ":") ?? []).trimmingPrefix([.space])
        if field.elementsEqual("data".utf8) {
            data += value
            data.append(.lineFeed)
        } else if field.elementsEqual("event".utf8) {
            name = String(decoding: value, as: UTF8.self)
        } else if field.elementsEqual("id".utf8), !value.contains(0) {
            id = value.isEmpty ? nil : String(decoding: value, as: UTF8.self)
        } else if field.elementsEqual("retry".utf8), let milliseconds = value.decimalValue {
            retry = .milliseconds(milliseconds)
        }
    }

    private mutating func dispatch() -> ServerSentEvent? {
        let name = exchange(&name, with: "")
        lastID = id
        guard !data.isEmpty else { return nil }
        return ServerSentEvent(
            name: name.isEmpty ? "message" : name,
            data: String(decoding: exchange(&data, with: []).dropLast(), as: UTF8.self), id: id, retry: retry)
    }
}

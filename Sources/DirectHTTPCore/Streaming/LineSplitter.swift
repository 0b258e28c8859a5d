/// Splits a body into lines that end with LF, CRLF or CR, wherever its chunks end. It drops an opening byte-order mark.
///
/// Call `next` until it returns nil, then `feed`.
package struct LineSplitter: Sendable {
    private let limit: Int
    private var input: ArraySlice<UInt8> = []
    private var partial: [UInt8] = []
    private var followsCarriageReturn = false
    private var isFirst = true

    package init(limit: Int) { self.limit = max(0, limit) }

    package mutating func feed(_ bytes: [UInt8]) { input = bytes[...] }

    /// A line that is too long fails as soon as that is known, and on every later call.
    package mutating func next() throws(DirectError) -> [UInt8]? {
        guard let first = input.first else { return nil }
        if exchange(&followsCarriageReturn, with: false), first == .lineFeed { input.removeFirst() }
        let piece = input.prefix { $0 != .lineFeed && $0 != .carriageReturn }
        guard piece.count <= limit - partial.count else { throw .tooLong("a line", limit) }
        partial += piece
        input = input[piece.endIndex...]
        guard let ending = input.popFirst() else { return nil }
        followsCarriageReturn = ending == .carriageReturn
        return takeLine()
    }

    /// The last line, if nothing ended it.
    package mutating func finish() -> [UInt8]? {
        let line = takeLine()
        return line.isEmpty ? nil : line
    }

    private mutating func takeLine() -> [UInt8] {
        if exchange(&isFirst, with: false) { partial.trimPrefix([0xEF, 0xBB, 0xBF]) }
        return exchange(&partial, with: [])
    }
}

extension DirectError {
    static func tooLong(_ subject: String, _ limit: Int) -> DirectError {
        DirectError(
            .bodyTooLarge, "\(subject) of the body is longer than \(limit.sizeText)",
            advice: "If that is expected, give lines or serverSentEvents a larger limit with upTo.", phase: .body)
    }
}

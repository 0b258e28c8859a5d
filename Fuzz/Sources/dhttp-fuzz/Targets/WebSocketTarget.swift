@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: whether the limit is tight, then what a server sends. The same bytes are also sent as a message, and read as
/// the server's terms.
enum WebSocketTarget: FuzzTarget {
    private struct Read: Equatable {
        var events: [MessageParser.Event] = []
        var closeCode: Int?
    }

    static func run(_ input: inout Input) {
        let limit = input.choice([1 << 16, 12])
        let bytes = input.rest()
        let whole = read([bytes], limit: limit)
        for pieces in bytes.splits {
            let split = read(pieces, limit: limit)
            requireEqual(split.events, whole.events, "the split does not matter")
            requireEqual(split.closeCode == nil, whole.closeCode == nil, "nor does it to a fault")
        }
        for case .binary(let message) in whole.events { require(message.count <= limit, "a message fits the limit") }
        var check = UTF8Check()
        let isText = bytes.withUnsafeBytes { check.accepts($0) } && check.isAtBoundary
        requireEqual(isText, String(validating: bytes, as: UTF8.self) != nil, "text is what Swift takes for text")
        for deflate in [nil, WebSocketTerms.Deflate(windowBits: 9)] {
            var writer = MessageWriter(fragmentBytes: limit, deflate: deflate)
            let frames = (0..<2).map { _ in unmasked(bytes.withUnsafeBytes { writer.frames(.binary, $0) }) }
            requireEqual(
                read(frames, limit: .max), Read(events: [.binary(bytes), .binary(bytes)]), "reading undoes writing")
        }
        var answer = HeaderFields()
        answer.append("Sec-WebSocket-Extensions", bytes: bytes)
        let terms = try? WebSocketTerms(answer: answer, to: ["Sec-WebSocket-Extensions": WebSocketTerms.deflateOffer])
        require((8...15).contains(terms?.deflate?.windowBits ?? 8), "a window is one that exists")
        require(
            (try? WebSocketTerms(answer: answer, to: [:]))?.deflate == nil, "nothing is agreed that was not offered")
    }

    private static func read(_ pieces: [[UInt8]], limit: Int) -> Read {
        var read = Read()
        var parser = MessageParser(limit: limit, inflater: ZlibMessageInflater())
        do {
            for piece in pieces {
                try piece.withUnsafeBytes { bytes in
                    var bytes = bytes
                    while let event = try parser.next(from: &bytes) { read.events.append(event) }
                }
            }
        } catch {
            read.closeCode = (error as? WebSocketFault)?.closeCode
        }
        return read
    }

    /// A client's frames as a server would send them.
    private static func unmasked(_ frames: [UInt8]) -> [UInt8] {
        var rest = frames[...]
        var output: [UInt8] = []
        while let flags = rest.popFirst(), let marked = rest.popFirst() {
            require(marked >= 0x80, "every frame is masked")
            let digits = Array(rest.prefix(marked == 0xFF ? 8 : marked == 0xFE ? 2 : 0))
            let length = digits.isEmpty ? Int(marked & 0x7F) : digits.reduce(0) { $0 << 8 | Int($1) }
            let mask = Array(rest.dropFirst(digits.count).prefix(4))
            rest = rest.dropFirst(digits.count + 4)
            output += [flags, marked & 0x7F] + digits + rest.prefix(length).enumerated().map { $1 ^ mask[$0 % 4] }
            rest = rest.dropFirst(length)
        }
        return output
    }
}

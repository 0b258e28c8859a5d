@testable import DirectHTTPCore

/// All that `ResponseParser` makes of some pieces of input and then the end of the connection.
struct ParsedResponse: Equatable {
    private(set) var interim: [Int] = []
    private(set) var head: IncomingHead?
    /// Statuses are equal whatever their phrase.
    private(set) var reasonPhrase: String?
    private(set) var body: [UInt8] = []
    /// Nil unless the framing, and not the close, ended the response.
    private(set) var trailers: HeaderFields?
    private(set) var keepsAlive = false
    private(set) var surplus = 0
    private(set) var refusal: Refusal?

    init(_ pieces: [[UInt8]], answeringHead: Bool = false, limits: ResponseLimits = ResponseLimits()) {
        var parser = ResponseParser(answeringHead: answeringHead, limits: limits)
        let outcome = attempt {
            for piece in pieces {
                try piece.withExactBuffer { input in
                    while let event = try parser.next(from: &input) { note(event) }
                    require(input.isEmpty || trailers != nil, "input is left only after the end")
                    surplus += input.count
                }
            }
            try parser.finish()
        }
        refusal = outcome.refusal
        keepsAlive = parser.keepsAlive
    }

    private mutating func note(_ event: ResponseParser.Event) {
        require(trailers == nil, "nothing follows the end")
        switch (event, head) {
        case (.interim(let status), nil): interim.append(status)
        case (.head(let head), nil): (self.head, reasonPhrase) = (head, head.status.reasonPhrase)
        case (.body(let bytes), .some): body.append(bytes: bytes)
        case (.end(let trailers), .some): self.trailers = trailers
        default: fail("the event \(event) is out of order")
        }
    }
}

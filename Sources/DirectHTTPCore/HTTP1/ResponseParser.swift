/// Parses one HTTP/1 response. The events do not depend on how the input is split, save for the cuts in the body.
///
/// Call `next` until it returns nil or `.end`, and `finish` if the peer closes first. Input that is left after `.end`
/// belongs to no response.
package struct ResponseParser {
    package enum Event {
        case interim(status: Int)
        case head(IncomingHead)
        /// A slice of the input.
        case body(UnsafeRawBufferPointer)
        case end(trailers: HeaderFields)
    }

    private enum State {
        case head
        case counted(remaining: Int)
        case chunked
        case trailers
        case untilClose
        case done
    }

    private let limits: ResponseLimits
    private let answersHead: Bool
    private var state = State.head
    private var section = SectionReader()
    private var chunks = ChunkDecoder()
    private var interimCount = 0
    private var blankBytes = 0

    /// Whether the response lets the connection carry another request. Known once the head has come.
    package private(set) var keepsAlive = false

    /// Makes the chunks' sizes and the trailers part of the body. They are checked all the same.
    package var keepsChunkFraming = false
    /// Makes a 101 the final head, and all that follows it the body.
    package var allowsUpgrade = false

    package init(answeringHead: Bool, limits: ResponseLimits) {
        answersHead = answeringHead
        self.limits = limits
    }

    package mutating func next(from input: inout UnsafeRawBufferPointer) throws(DirectError) -> Event? {
        switch state {
        case .head:
            return try readHead(from: &input)
        case .counted(remaining: 0):
            state = .done
            return .end(trailers: HeaderFields())
        case .counted(let remaining):
            let data = input.take(remaining)
            state = .counted(remaining: remaining - data.count)
            return data.isEmpty ? nil : .body(data)
        case .chunked where keepsChunkFraming, .trailers where keepsChunkFraming:
            return try readFramedChunks(from: &input)
        case .chunked:
            guard let output = try chunks.next(from: &input, limits: limits) else { return nil }
            if case .data(let data) = output { return .body(data) }
            state = .trailers
            return try next(from: &input)
        case .trailers:
            guard let trailers = try section.read(from: &input, limits: limits, parse: SectionParser.parseTrailers)
            else { return nil }
            state = .done
            return .end(trailers: trailers)
        case .untilClose:
            return input.isEmpty ? nil : .body(input.take(input.count))
        case .done:
            return nil
        }
    }

    /// The peer closed. Throws unless that is how this body ends.
    package func finish() throws(DirectError) {
        switch state {
        case .untilClose, .done:
            return
        case .head where section.gathered.isEmpty:
            throw DirectError(.emptyReply, "the server closed the connection without answering")
        case .head:
            throw DirectError(.truncatedResponse, "the connection closed in the middle of the response's head")
        case .counted(let remaining):
            throw DirectError(.truncatedResponse, "the connection closed with \(remaining) bytes of the body to come")
        case .chunked, .trailers:
            throw DirectError(.truncatedResponse, "the connection closed before the end of the chunked body")
        }
    }

    private mutating func readFramedChunks(from input: inout UnsafeRawBufferPointer) throws(DirectError) -> Event? {
        var start = input
        keepsChunkFraming = false
        defer { keepsChunkFraming = true }
        while let event = try next(from: &input) {
            guard case .end = event else { continue }
            state = .counted(remaining: 0)
            break
        }
        return start.count == input.count ? nil : .body(start.take(start.count - input.count))
    }

    private mutating func readHead(from input: inout UnsafeRawBufferPointer) throws(DirectError) -> Event? {
        while section.gathered.isEmpty, input.first == .carriageReturn || input.first == .lineFeed {
            blankBytes += input.take(1).count
            guard blankBytes <= limits.headBytes else { throw limits.headTooLarge }
        }
        try checkSignature(input)
        guard var head = try section.read(from: &input, limits: limits, parse: SectionParser.parseHead) else {
            return nil
        }
        if allowsUpgrade, head.status.code == 101 {
            state = .untilClose
            return .head(head)
        }
        guard head.status.code >= 200 else { return try interim(head.status.code) }

        let framing = try Framing(of: head, answeringHead: answersHead)
        keepsAlive = framing.keepsAlive
        if framing.overridesLength { head.headers.remove(.contentLength) }
        switch framing.body {
        case .length(let length): (state, head.bodyLength) = (.counted(remaining: length), length)
        case .chunked: state = .chunked
        case .untilClose: state = .untilClose
        }
        return .head(consume head)
    }

    /// Fails at the first wrong byte, since another protocol's greeting may never bring an empty line.
    private func checkSignature(_ input: UnsafeRawBufferPointer) throws(DirectError) {
        let signature: StaticString = "HTTP/"
        let seen = section.gathered.count
        for offset in 0..<max(0, min(input.count, signature.utf8CodeUnitCount - seen))
        where input[offset] != signature.utf8Start[seen + offset] {
            throw DirectError(
                .invalidResponse, "the server's answer is not HTTP/1", advice: "Check the URL's scheme and port.")
        }
    }

    private mutating func interim(_ status: Int) throws(DirectError) -> Event {
        guard status != 101 else {
            throw DirectError(.invalidResponse, "the server switched protocols (101), which this client cannot follow")
        }
        interimCount += 1
        guard interimCount <= limits.interimResponses else { throw limits.tooManyInterimResponses }
        return .interim(status: status)
    }
}

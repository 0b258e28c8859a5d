@testable import DirectHTTPCore

/// Input: whether the request was HEAD, whether the limits are tight, then what the server sends.
enum HTTP1Target: FuzzTarget {
    static func run(_ input: inout Input) {
        let isHead = input.flag()
        let limits = input.choice([ResponseLimits(), .tight])
        let bytes = input.rest()
        func parse(_ pieces: [[UInt8]]) -> ParsedResponse {
            ParsedResponse(pieces, answeringHead: isHead, limits: limits)
        }
        let response = parse([bytes])
        for pieces in bytes.splits { requireEqual(parse(pieces), response, "the split does not matter") }
        require(response.interim.count <= limits.interimResponses, "interim responses are limited")
        guard let head = response.head else { return require(response.refusal != nil, "a success has a head") }

        require((200...999).contains(head.status.code), "a final status is not interim")
        head.headers.requireReceivable(within: limits)
        _ = head.headers.keepAliveTimeout
        let rewritten = "\(head.version) \(head.status.code)\r\n".bytes + head.headers.wireForm
        requireEqual(ParsedResponse([rewritten], answeringHead: isHead).head, head, "a head survives being written")
        let codings = head.headers.tokens("transfer-encoding").filter { $0 != "identity" }
        if head.bodyLength == nil, !codings.isEmpty {
            require(!head.headers.contains("content-length"), "no length is left beside chunks")
            require(
                codings == ["chunked"] || !response.keepsAlive, "a server that contradicts itself is not used again")
        }
        checkMalformedHeaders(after: rewritten, of: head, isHead: isHead, name: bytes.suffix(12))
        guard response.refusal == nil else { return }

        guard let trailers = response.trailers else {
            require(!response.keepsAlive, "a body that the close ends leaves no connection")
            return require(
                !head.headers.contains("content-length") && codings.isEmpty,
                "only a body without framing is ended by the close")
        }
        trailers.requireReceivable(within: limits)
        require(head.bodyLength ?? response.body.count == response.body.count, "a body has its stated length")
        let message = Array(bytes.dropLast(response.surplus))
        for count in [message.count - 1, message.shorterCount] {
            require(parse([Array(message.prefix(count))]).refusal != nil, "a cut response is no success")
        }
    }

    /// A malformed header changes nothing else, and is refused if it looks like a framing header.
    private static func checkMalformedHeaders(
        after text: [UInt8], of head: IncomingHead, isHead: Bool, name: ArraySlice<UInt8>
    ) {
        func parse(adding line: [UInt8]) -> ParsedResponse {
            ParsedResponse([text.dropLast(2) + line + "\r\n\r\n".bytes], answeringHead: isHead)
        }
        let junk = name.filter { !$0.isLetter && !$0.isOne(of: "\r\n\0:") }
        requireEqual(
            parse(adding: "a b".bytes + junk + ": 1".bytes).head?.headers, head.headers,
            "a malformed header is left out")
        for (first, second) in [("content", "length"), ("transfer", "encoding")] {
            require(
                parse(adding: first.bytes + junk + " \(second): 1".bytes).head == nil,
                "a malformed framing header is refused")
        }
    }
}

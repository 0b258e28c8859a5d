/// How much of a response's framing is tolerated. Each error names the option that sets its limit.
package struct ResponseLimits: Sendable {
    package var headBytes = 256 << 10
    package var headers = 1000
    package var interimResponses = 32
    package var chunkLineBytes = 16 << 10

    package init() {}

    package var headTooLarge: DirectError {
        .limit(.headTooLarge, "the response's head or trailers are longer than \(headBytes) bytes", .maxHeadBytes)
    }

    package var tooManyHeaders: DirectError {
        .limit(.headTooLarge, "the response has more than \(headers) headers or trailers", .maxHeaderFields)
    }

    package var tooManyInterimResponses: DirectError {
        .limit(.invalidResponse, "more than \(interimResponses) interim (1xx) responses came", .maxInterimResponses)
    }

    var chunkLineTooLong: DirectError {
        .limit(.invalidResponse, "a chunk-size line is longer than \(chunkLineBytes) bytes", .maxChunkLineBytes)
    }
}

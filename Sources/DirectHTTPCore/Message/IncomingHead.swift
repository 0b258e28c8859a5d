/// A response head as either protocol delivers it.
package struct IncomingHead: Sendable, Equatable {
    package var version: ProtocolVersion
    package var status: ResponseStatus
    package var fields: HeaderFields
    /// The size of the body before decoding, if it is known.
    package var bodyLength: Int?

    package init(version: ProtocolVersion, status: ResponseStatus, fields: HeaderFields, bodyLength: Int? = nil) {
        self.version = version
        self.status = status
        self.fields = fields
        self.bodyLength = bodyLength
    }

    /// RFC 9110, section 6.4.1: these have no content, whatever their fields say.
    package func hasNoContent(answeringHead: Bool) -> Bool { answeringHead || status.code == 204 || status.code == 304 }
}

/// How much of a response's framing is tolerated. Each error names the option that sets its limit.
package struct ResponseLimits: Sendable {
    package var headBytes = 256 << 10
    package var fields = 1000
    package var interimResponses = 32
    package var chunkLineBytes = 16 << 10

    package init() {}

    package var headTooLarge: DirectError {
        .limit(.headTooLarge, "the response's head or trailers are longer than \(headBytes) bytes", "maxHeadBytes")
    }

    package var tooManyFields: DirectError {
        .limit(.headTooLarge, "the response has more than \(fields) header or trailer fields", "maxHeaderFields")
    }

    package var tooManyInterimResponses: DirectError {
        .limit(.invalidResponse, "more than \(interimResponses) interim (1xx) responses came", "maxInterimResponses")
    }

    var chunkLineTooLong: DirectError {
        .limit(.invalidResponse, "a chunk-size line is longer than \(chunkLineBytes) bytes", "maxChunkLineBytes")
    }
}

/// A response head as either protocol delivers it.
package struct IncomingHead: Sendable, Equatable {
    package var version: ProtocolVersion
    package var status: ResponseStatus
    package var headers: HeaderFields
    /// The size of the body before decoding, if it is known.
    package var bodyLength: Int?

    package init(version: ProtocolVersion, status: ResponseStatus, headers: HeaderFields, bodyLength: Int? = nil) {
        self.version = version
        self.status = status
        self.headers = headers
        self.bodyLength = bodyLength
    }

    /// RFC 9110, section 6.4.1: these have no content, whatever their headers say.
    package func hasNoContent(answeringHead: Bool) -> Bool { answeringHead || status.code == 204 || status.code == 304 }
}

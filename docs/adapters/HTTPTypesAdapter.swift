import DirectHTTP
import HTTPTypes

extension DirectRequest {
    /// The path goes out as it is, so that an escaped `..` in it stays escaped.
    init(_ request: HTTPRequest, body: Body? = nil) throws {
        guard let scheme = request.scheme, let authority = request.authority else {
            throw DirectError(.invalidURL, "the request has no scheme or no authority")
        }
        let url = try DirectURL("\(scheme)://\(authority)").withVerbatimTarget(request.path ?? "/")
        self.init(
            method: RequestMethod(rawValue: request.method.rawValue), url: url,
            headerFields: HeaderFields(request.headerFields), body: body)
    }
}

extension HTTPResponse {
    init(_ head: ResponseHead) {
        self.init(
            status: Status(code: head.status.code, reasonPhrase: head.status.reasonPhrase),
            headerFields: HTTPFields(head.headerFields))
    }
}

extension HeaderFields {
    init(_ fields: HTTPFields) {
        self.init()
        for field in fields { field.withUnsafeBytesOfValue { append(field.name.rawName, bytes: $0) } }
    }
}

extension HTTPFields {
    init(_ fields: HeaderFields) {
        self.init(
            fields.compactMap { field in HTTPField.Name(field.name).map { HTTPField(name: $0, value: field.bytes) } })
    }
}

import DirectHTTPFoundation

extension DirectRequest.Body {
    /// A value as JSON, with `Content-Type: application/json`.
    public static func json(_ value: some Encodable, encoder: JSONEncoder = JSONEncoder()) throws(DirectError) -> Self {
        do { return bytes(try encoder.encode(value)).withContentType("application/json") } catch {
            throw DirectError(.requestBodyFailed, "the value cannot be written as JSON", underlyingError: error)
        }
    }

    /// Fields as `application/x-www-form-urlencoded`, in the order given.
    public static func form(_ fields: [(name: String, value: String)]) -> Self {
        func encode(_ text: String) -> String { PercentEncoding.form.encode(text.utf8).replacing(" ", with: "+") }
        return text(fields.map { "\(encode($0.name))=\(encode($0.value))" }.joined(separator: "&"))
            .withContentType("application/x-www-form-urlencoded")
    }

    /// Parts as `multipart/form-data`. Each is read only as it is sent, so files of any size take no memory.
    public static func multipart(_ parts: [FormPart]) -> Self {
        let boundary = "direct-http-" + String(hex: (0..<16).map { _ in .random(in: 0...255) })
        let pieces = parts.flatMap { [bytes("--\(boundary)\r\n".utf8 + $0.head), $0.body, text("\r\n")] }
        return joined(pieces + [text("--\(boundary)--\r\n")])
            .withContentType("multipart/form-data; boundary=\(boundary)")
    }

    private func withContentType(_ type: String) -> Self {
        var body = self
        body.contentType = type
        return body
    }
}

/// One part of a multipart form (RFC 7578).
public struct FormPart: Sendable {
    fileprivate let head: [UInt8]
    fileprivate let body: DirectRequest.Body

    /// A text field.
    public init(name: String, value: String) { self.init(name: name, body: .text(value)) }

    /// A part with any body. Quotes and line breaks in the names are percent-encoded, as browsers do.
    public init(name: String, body: DirectRequest.Body, fileName: String? = nil, contentType: String? = nil) {
        self.init(
            name: Array(name.utf8), body: body, fileName: fileName.map { Array($0.utf8) },
            contentType: contentType.map { Array($0.utf8) }, headers: [:])
    }

    /// One of `headers` replaces the part's own of that name.
    package init(
        name: [UInt8], body: DirectRequest.Body, fileName: [UInt8]?, contentType: [UInt8]?, headers: HeaderFields
    ) {
        func escape(_ bytes: [UInt8], _ characters: StaticString) -> [UInt8] {
            bytes.flatMap { $0.isOne(of: characters) ? Array("%\(String(hex: [$0]).uppercased())".utf8) : [$0] }
        }
        func parameter(_ key: String, _ value: [UInt8]) -> [UInt8] {
            Array("; \(key)=\"".utf8) + escape(value, "\"") + [UInt8(ascii: "\"")]
        }
        var own = HeaderFields()
        let file = fileName.map { parameter("filename", $0) } ?? []
        own.append("Content-Disposition", bytes: Array("form-data".utf8) + parameter("name", name) + file)
        let implied = body.contentType ?? fileName.map { _ in "application/octet-stream" }
        if let type = contentType ?? implied.map({ Array($0.utf8) }) { own.append("Content-Type", bytes: type) }
        let lines = (own.filter { !headers.contains($0.name) } + Array(headers)).map { header in
            escape(Array("\(header.name): ".utf8) + header.bytes, "\r\n")
        }
        head = (lines + [[]]).flatMap { $0 + [.carriageReturn, .lineFeed] }
        self.body = body
    }
}

extension DirectResponse {
    /// Reads the body as JSON. The error names the status, since an error page is the usual cause.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self, decoder: JSONDecoder = JSONDecoder())
        throws(DirectError) -> Value
    {
        do { return try decoder.decode(type, from: body, status: status) } catch { throw explain(error) }
    }
}

extension DirectError.Response {
    /// Reads the body as JSON, such as an API's account of what was wrong.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self, decoder: JSONDecoder = JSONDecoder())
        throws(DirectError) -> Value
    {
        try decoder.decode(type, from: body, status: status)
    }
}

extension JSONDecoder {
    fileprivate func decode<Value: Decodable>(_ type: Value.Type, from body: [UInt8], status: ResponseStatus)
        throws(DirectError) -> Value
    {
        do { return try decode(type, from: Data(body)) } catch {
            let reason = "the body of the \(status.code) response is not a \(type): \(error.decodingProblem)"
            throw DirectError(.decodingFailed, reason, phase: .body, underlyingError: error)
        }
    }
}

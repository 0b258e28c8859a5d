@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: the kind of body, whether a proxy forwards it, then method, URL, body, and names and values in turn.
enum RequestTarget: FuzzTarget {
    private static let defaults: HeaderFields = ["User-Agent": "fuzz", "Accept-Encoding": "gzip"]

    static func run(_ input: inout Input) {
        let kind = input.choice([0, 1, 2, 3])
        let isForwarded = input.flag()
        let method = RequestMethod(rawValue: input.text())
        let text = input.field()
        let body = input.field()
        var headers = HeaderFields()
        while !input.isEmpty { headers.append(input.text(), bytes: input.field()) }
        let content = [OutgoingHead.Content.none, .length(body.count), .unknownLength, .length(-1)][kind]
        let outcome = attempt {
            let url = try DirectURL(parsing: text, base: nil, idna: IDNA.toASCII)
            return try OutgoingHead(
                method: method, url: url, headers: headers, defaultHeaders: defaults, content: content)
        }
        guard var head = outcome.value else { return }
        if isForwarded { head = head.addressed(toProxyWith: ["Proxy-Authorization": "Basic eA=="]) }

        let request = checkHTTP1(head, body: body)
        for name in headers.map(\.name) where !["content-length", "transfer-encoding"].contains(name.asciiLowercased) {
            let sent = request.headers.rawValues(name).dropLast(
                isForwarded && name.asciiLowercased == proxyField ? 1 : 0)
            requireEqual(Array(sent), headers.rawValues(name), "the caller's headers are sent as given")
        }
        checkHTTP2(head, against: request)
    }

    private static let proxyField = "proxy-authorization"

    private static func checkHTTP1(_ head: OutgoingHead, body: [UInt8]) -> StrictRequest {
        let output = OutputBuffer(capacity: 1)
        RequestWriter.writeHead(head, to: output)
        if head.content == .unknownLength {
            body.withUnsafeBytes { RequestWriter.writeChunk($0, to: output) }
            RequestWriter.writeLastChunk(to: output)
        }
        let request = StrictRequest(Array(output.bytes))
        requireEqual(request.method, head.method.rawValue, "the method is the one asked for")
        let origin = head.hasAbsoluteTarget ? "\(head.url.scheme)://\(head.url.authority)" : ""
        requireEqual(request.target, origin + head.url.target, "the target is the URL's")

        var headers = request.headers
        var checked = head.allHeaders
        if head.content == .unknownLength {
            let framed = ParsedResponse(["HTTP/1.1 200\r\n".bytes + headers.wireForm + request.rest])
            require(
                framed.trailers != nil && framed.surplus == 0 && framed.body == body, "the body is all that follows")
            headers["transfer-encoding"] = nil
            checked["transfer-encoding"] = nil
        } else {
            require(request.rest.isEmpty, "nothing follows the head")
        }
        requireEqual(headers, checked, "the headers are those that were checked")
        return request
    }

    private static func checkHTTP2(_ head: OutgoingHead, against request: StrictRequest) {
        let output = OutputBuffer(capacity: 1)
        var lengths: [(name: Int, value: Int)] = []
        HTTP2Headers.write(head, to: output) { lengths.append(($0, $1)) }
        var written = Input(Array(output.bytes))
        var headers = HeaderFields()
        for length in lengths { headers.append(written.bytes(length.name).text, bytes: written.bytes(length.value)) }
        require(written.isEmpty, "the lengths cover the bytes")
        requireEqual(headers[":authority"], request.headers["host"], "both protocols name one host")
        for header in headers.dropFirst(4) {
            require(request.headers.rawValues(header.name).contains(header.bytes[...]), "HTTP/2 adds no header")
        }
        require(
            !["connection", "keep-alive", "upgrade", "transfer-encoding", "host"].contains(where: headers.contains),
            "HTTP/2 has no connection headers")
    }
}

import DirectHTTP
import Foundation
import HTTPTypes
import OpenAPIRuntime

/// Both bodies are streamed, with backpressure.
struct DirectTransport: ClientTransport {
    let client: DirectClient

    func send(_ request: HTTPRequest, body: HTTPBody?, baseURL: URL, operationID: String) async throws -> (
        HTTPResponse, HTTPBody?
    ) {
        let base = try DirectURL(baseURL)
        var request = request
        (request.scheme, request.authority) = (base.scheme, "\(base.host):\(base.port)")
        request.path = (base.path.hasSuffix("/") ? String(base.path.dropLast()) : base.path) + (request.path ?? "")
        var direct = try DirectRequest(request, body: body.map(DirectRequest.Body.init))
        direct.options.label = operationID

        let response = try await client.open(direct)
        let length = response.body.length.map { HTTPBody.Length.known(Int64($0)) } ?? .unknown
        return (HTTPResponse(response.head), HTTPBody(response.body, length: length, iterationBehavior: .single))
    }
}

extension DirectRequest.Body {
    /// A body that can be read again can follow a redirect and be retried.
    init(_ body: HTTPBody) {
        let length: Int? = if case .known(let count) = body.length { Int(count) } else { nil }
        self =
            body.iterationBehavior == .multiple
            ? .replayableStream(length: length) { body } : .stream(body, length: length)
    }
}

import DirectHTTP

struct Gateway: Sendable {
    private let client: DirectClient
    private let service: DirectURL
    private let metrics = Metrics()

    init(service: DirectURL, instances: [Endpoint]) throws {
        var configuration = DirectClient.Configuration()
        try configuration.routes.add(host: service.host, endpoints: instances)
        configuration.connections.addressOrder = .leastLoaded
        configuration.options.retries = RetryPolicy(maxRetries: 1, firstDelay: .zero)
        configuration.options.observer = metrics.count
        // Redirects and compression are between the caller and the service.
        configuration.options.redirects = .never
        configuration.options.decodesContent = false
        client = DirectClient(configuration: configuration)
        self.service = service
    }

    @Sendable func respond(to incoming: IncomingRequest) async -> InterceptedResponse {
        guard incoming.target != "/metrics" else { return text(.ok, metrics.text(with: await client.snapshot())) }
        do {
            var request = DirectRequest(
                method: incoming.method, url: try service.withVerbatimTarget(incoming.target),
                headerFields: endToEnd(incoming.headerFields), body: incoming.body)
            request.options.label = incoming.method == .get || incoming.method == .head ? "read" : "write"
            var response = try await client.open(request)
            response.head.headerFields = endToEnd(response.headerFields)
            return response
        } catch {
            let code = (error as? DirectError)?.code
            let isCallersFault = code == .invalidURL || code == .invalidRequest
            let status: ResponseStatus =
                isCallersFault ? .badRequest : code == .timedOut ? .gatewayTimeout : .badGateway
            return text(status, "\(code?.description ?? "failed")\n")
        }
    }

    /// RFC 9110, section 7.6.1.
    private func endToEnd(_ headers: HeaderFields) -> HeaderFields {
        let named = (headers["Connection"] ?? "").split { $0 == "," || $0 == " " }.map(String.init)
        let ofThisHop = ["Connection", "Keep-Alive", "TE", "Upgrade", "Host", "Transfer-Encoding", "Content-Length"]
        var headers = headers
        for name in named + ofThisHop { headers[name] = nil }
        return headers
    }

    private func text(_ status: ResponseStatus, _ text: String) -> InterceptedResponse {
        let head = ResponseHead(
            status: status, headerFields: ["Content-Type": "text/plain; version=0.0.4"], url: service)
        return InterceptedResponse(head: head, body: Array(text.utf8))
    }
}

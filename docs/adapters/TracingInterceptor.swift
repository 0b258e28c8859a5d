import DirectHTTP
import Tracing

/// One span for each attempt, by OpenTelemetry's conventions. It lasts until the end of the response's body.
struct TracingInterceptor: Interceptor, Injector {
    var tracer: any Tracer = InstrumentationSystem.tracer
    var seesEveryOrigin: Bool { true }

    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        var request = request
        let span = tracer.startSpan(request.method.rawValue, ofKind: .client)
        span.attributes["http.request.method"] = request.method.rawValue
        span.attributes["server.address"] = request.url.host
        span.attributes["server.port"] = Int(request.url.port)
        span.attributes["url.full"] = request.url.description
        span.attributes["http.request.resend_count"] = request.attemptNumber.flatMap { $0 > 1 ? $0 - 1 : nil }
        tracer.inject(span.context, into: &request.headerFields, using: self)
        do {
            let response = try await next(request)
            span.attributes["http.response.status_code"] = response.status.code
            if response.status.code >= 400 { fail(span, as: "\(response.status.code)") }
            response.onEnd { metrics, error in end(span, metrics, error) }
            return response
        } catch {
            end(span, (error as? DirectError)?.metrics, error)
            throw error
        }
    }

    func inject(_ value: String, forKey key: String, into headers: inout HeaderFields) { headers[key] = value }

    private func end(_ span: any Span, _ metrics: RequestMetrics?, _ error: (any Error)?) {
        if let connection = metrics?.connection {
            let version = connection.version
            span.attributes["network.protocol.version"] = version.major == 1 ? "1.\(version.minor)" : "\(version.major)"
            span.attributes["network.peer.address"] = connection.remote.socketPath ?? "\(connection.remote.address)"
            span.attributes["network.peer.port"] =
                connection.remote.socketPath == nil ? Int(connection.remote.port) : nil
        }
        let code = (error as? DirectError)?.code
        // The conventions count a cancellation that the caller meant as no error.
        if let error, code != .cancelled { fail(span, as: code?.description ?? "\(type(of: error))") }
        span.end()
    }

    private func fail(_ span: any Span, as type: String) {
        span.attributes["error.type"] = type
        span.setStatus(SpanStatus(code: .error))
    }
}

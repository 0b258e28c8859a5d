import DirectHTTP
import Metrics

/// OpenTelemetry's metrics for an HTTP client, for each attempt.
@Sendable func recordMetrics(of event: ClientEvent) {
    guard event.kind == .requestStarted || event.kind == .attemptEnded else { return }
    let request = event.request
    var dimensions = [
        ("http.request.method", request.method.rawValue), ("server.address", request.url.host),
        ("server.port", "\(request.url.port)"),
    ]
    let active = Meter(label: "http.client.active_requests", dimensions: dimensions)
    guard let duration = event.duration else { return active.increment() }
    active.decrement()

    // Prometheus wants the same labels on every series of a name.
    let status = event.response?.status.code
    let failure = event.error.map { ($0 as? DirectError)?.code.description ?? "\(type(of: $0))" }
    dimensions += [
        ("http.response.status_code", status.map(String.init) ?? ""),
        ("error.type", failure ?? status.flatMap { $0 >= 400 ? "\($0)" : nil } ?? ""),
    ]
    Timer(label: "http.client.request.duration", dimensions: dimensions).record(duration: duration)
}

import DirectHTTP

/// `-v`: one hop's connection, request and response, with secrets hidden unless asked for.
struct Verbose {
    let showsSecrets: Bool

    func showDroppedHeaders(from previous: DirectRequest, to next: DirectRequest) {
        let dropped = previous.headerFields.map(\.name).filter {
            !HarmlessHeaders.contains($0) && !next.headerFields.contains($0)
        }
        guard next.url.crossesOrigin(from: previous.url), !dropped.isEmpty else { return }
        note("Not sent to another origin: \(dropped.joined(separator: ", ")). --location-trusted would send them.")
    }

    func showRetry(after error: DirectError, in delay: Duration) {
        note("Trying again in \(delay.millisecondsText): \(error.reason)")
    }

    func show(_ request: DirectRequest?, metrics: RequestMetrics?, response: ResponseHead?) {
        for failure in metrics?.resolverFailures ?? [] { note("Passed over \(failure.resolver): \(failure.error)") }
        for route in metrics?.skippedRoutes ?? [] { note("Passed over \(route)") }
        if let request, let metrics, let connection = metrics.connection {
            show(connection, metrics: metrics)
            let target = request.options.requestTarget ?? request.url.target
            show(
                "\(request.method) \(showsSecrets ? target : Redactor.url(target.utf8)) \(connection.version)",
                request.headerFields, marker: ">")
        }
        if let status = metrics?.cacheStatus, response != nil { note("Cache: \(status)") }
        if let response { show(response.statusLine, response.headerFields, marker: "<") }
    }

    private func show(_ connection: ConnectionInfo, metrics: RequestMetrics) {
        guard !metrics.isConnectionReused else { return note("Reusing the connection to \(connection.remote)") }
        for attempt in connection.failedAttempts { note("\(attempt.route) failed: \(attempt.error.reason)") }
        note(
            "Connected to \(connection.remote)" + (connection.proxy.map { " through the proxy \($0)" } ?? "")
                + (metrics.resolver.map { ", an address from \($0)" } ?? ""))
        guard let tls = connection.tls else { return }
        note(
            "\(tls.version), \(tls.cipher), SNI \(tls.serverName ?? "none"), ALPN \(tls.applicationProtocol ?? "none")"
                + (tls.keyExchange.map { ", " + $0 } ?? "") + (tls.isResumed ? ", resumed" : ""))
        if tls.ech != .notOffered { note("ECH: \(tls.ech)") }
        guard let leaf = tls.certificates.first else { return }
        note("Certificate \(leaf.subject) for \(leaf.names.prefix(10).joined(separator: ", "))")
        note("Issued by \(leaf.issuer), expires \(leaf.notAfter), key \(leaf.publicKeyPin)")
    }

    private func show(_ startLine: String, _ headers: HeaderFields, marker: String) {
        let lines = headers.map { showsSecrets ? "\($0.name): \($0.value)" : Redactor.line($0) }
        for line in [startLine] + lines + [""] { Terminal.diagnose("\(marker) \(line)") }
    }

    private func note(_ text: String) { Terminal.diagnose("* " + text, style: .faint) }
}

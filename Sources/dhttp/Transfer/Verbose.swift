import DirectHTTP

/// `-v`: one hop's connection, request and response, with secrets hidden.
enum Verbose {
    static func show(_ request: DirectRequest?, metrics: RequestMetrics?, response: ResponseHead?) {
        for failure in metrics?.resolverFailures ?? [] { note("Passed over \(failure.resolver): \(failure.error)") }
        if let request, let metrics, let connection = metrics.connection {
            show(connection, metrics: metrics)
            let target = request.url.path + (request.url.query.map { "?" + $0 } ?? "")
            show("\(request.method) \(target) \(connection.version)", request.headerFields, marker: ">")
        }
        if let status = metrics?.cacheStatus, response != nil { note("Cache: \(status)") }
        if let response { show(response.statusLine, response.headerFields, marker: "<") }
    }

    private static func show(_ connection: ConnectionInfo, metrics: RequestMetrics) {
        guard !metrics.isConnectionReused else { return note("Reusing the connection to \(connection.remote)") }
        for attempt in connection.failedAttempts { note("\(attempt.endpoint) failed: \(attempt.error.reason)") }
        note(
            "Connected to \(connection.remote)" + (connection.proxy.map { " through the proxy \($0)" } ?? "")
                + (metrics.resolver.map { ", an address from \($0)" } ?? ""))
        guard let tls = connection.tls else { return }
        note(
            "\(tls.version), \(tls.cipher), SNI \(tls.serverName ?? "none"), ALPN \(tls.applicationProtocol ?? "none")"
                + (tls.isResumed ? ", resumed" : ""))
        guard let leaf = tls.certificates.first else { return }
        note("Certificate \(leaf.subject) for \(leaf.names.prefix(10).joined(separator: ", "))")
        note("Issued by \(leaf.issuer), expires \(leaf.notAfter), key \(leaf.publicKeyPin)")
    }

    private static func show(_ startLine: String, _ fields: HeaderFields, marker: String) {
        let lines = fields.map { "\($0.name): \(isSecret($0.name) ? "<hidden>" : withoutPassword($0))" }
        for line in [startLine] + lines + [""] { Terminal.diagnose("\(marker) \(line)") }
    }

    private static func isSecret(_ name: String) -> Bool {
        ["authorization", "cookie", "token", "secret", "password", "key", "session"].contains {
            name.lowercased().contains($0)
        }
    }

    private static func withoutPassword(_ field: HeaderFields.Field) -> String {
        field.name.lowercased() == "location" && field.value.contains("@")
            ? (try? DirectURL(field.value))?.description ?? field.value : field.value
    }

    private static func note(_ text: String) { Terminal.diagnose("* " + text, style: .faint) }
}

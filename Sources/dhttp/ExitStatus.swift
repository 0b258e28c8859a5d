import DirectHTTP

/// One row of the table of exit codes, which are curl's as far as it has one.
struct ExitStatus {
    let code: Int32
    let meaning: String
    private let causes: [DirectError.Code]

    private init(_ code: Int32, _ meaning: String, _ causes: DirectError.Code...) {
        self.code = code
        self.meaning = meaning
        self.causes = causes
    }

    static let all = [
        ExitStatus(1, "The scheme is not supported, or a redirect is refused", .unsupportedScheme, .redirectRefused),
        ExitStatus(2, "The flags are wrong", .invalidRequest, .invalidConfiguration, .invalidAddress),
        ExitStatus(3, "A URL is malformed", .invalidURL),
        ExitStatus(5, "The proxy's name has no address", .proxyNotResolved),
        ExitStatus(6, "The name has no address", .nameNotResolved, .resolverFailed),
        ExitStatus(7, "Connecting failed", .connectFailed, .localResourcesExhausted),
        ExitStatus(8, "The reply is not HTTP, or not WebSocket", .invalidResponse, .webSocketFailed),
        ExitStatus(16, "The HTTP/2 connection failed", .http2ConnectionFailed),
        ExitStatus(18, "The body is cut short, or is a part that cannot be saved", .truncatedResponse),
        ExitStatus(
            22,
            "The status fails -f, an answer fails inspect, a WebSocket is refused, or no request of a load run succeeded",
            .unexpectedStatus),
        ExitStatus(23, "Writing failed"),
        ExitStatus(26, "A file cannot be read", .fileFailed, .requestBodyFailed),
        ExitStatus(28, "Time ran out", .timedOut),
        ExitStatus(33, "The download cannot be resumed"),
        ExitStatus(35, "The TLS handshake failed", .handshakeFailed),
        ExitStatus(45, "The interface or source address cannot be used", .bindFailed),
        ExitStatus(47, "There are too many redirects", .tooManyRedirects),
        ExitStatus(52, "The reply is empty, or a WebSocket left the last line unanswered", .emptyReply),
        ExitStatus(55, "Sending failed", .sendFailed),
        ExitStatus(56, "Receiving failed, or a WebSocket was closed with an error", .receiveFailed, .webSocketClosed),
        ExitStatus(
            58, "The client certificate is unusable, missing or rejected", .invalidIdentity, .clientCertificateRequired,
            .clientCertificateRejected),
        ExitStatus(60, "The server's certificate is not trusted"),
        ExitStatus(61, "The content coding cannot be undone", .decodingFailed),
        ExitStatus(63, "The body is too large", .bodyTooLarge),
        ExitStatus(77, "The CA file or the log list is unusable", .invalidTrustInput),
        ExitStatus(82, "The CRL file is unusable"),
        ExitStatus(90, "No pin matches, or a pin is unusable", .pinMismatch),
        ExitStatus(91, "The stapled OCSP response is missing or bad", .stapleInvalid),
        ExitStatus(92, "The HTTP/2 stream failed", .http2StreamFailed),
        ExitStatus(95, "The HTTP/3 connection or stream failed", .http3ConnectionFailed, .http3StreamFailed),
        ExitStatus(97, "The proxy refused or failed", .proxyFailed),
        ExitStatus(Threshold.exitCode, "A threshold of load, report or inspect is broken"),
        ExitStatus(100, "The response's head is too large", .headTooLarge),
        ExitStatus(101, "The name could not be hidden with ECH", .echFailed),
    ]

    /// Whatever else ends a request in the TLS phase is about the certificate.
    static func code(for error: DirectError) -> Int32 {
        let cause = error.underlyingError is RevokedByStaple ? .stapleInvalid : error.code
        return all.first { $0.causes.contains(cause) }?.code ?? (error.phase == .tls ? 60 : 1)
    }
}

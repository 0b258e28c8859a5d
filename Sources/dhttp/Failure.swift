import DirectHTTP

/// An error with the exit code that curl gives it.
struct Failure: Error {
    let exitCode: Int32
    let message: String

    init(exitCode: Int32, _ message: String) {
        self.exitCode = exitCode
        self.message = message
    }

    static func usage(_ message: String) -> Failure { Failure(exitCode: 2, "\(message) Try dhttp --help.") }
    static func cannotWrite(_ message: String) -> Failure { Failure(exitCode: 23, message) }
    static func cannotRead(_ message: String) -> Failure { Failure(exitCode: 26, message) }

    init(_ error: any Error) {
        switch error {
        case let failure as Failure:
            self = failure
        case let error as DirectError:
            var message = error.description
            if let advice = error.advice, case let own = Self.advice(for: error), own != advice {
                message = message.dropLast(advice.count + 1) + (own.map { " " + $0 } ?? "")
            }
            let isFromStaple = error.code == .certificateRevoked && error.reason.contains("stapled")
            self.init(
                exitCode: Self.exitCodes[isFromStaple ? .stapleInvalid : error.code] ?? (error.phase == .tls ? 60 : 1),
                message)
        default:
            self.init(exitCode: 1, "\(error)")
        }
    }

    func report() { Terminal.diagnose("dhttp: (\(exitCode)) \(message)", style: .error) }

    /// The library's advice names Swift options. Here it must name flags.
    private static func advice(for error: DirectError) -> String? {
        switch error.code {
        case .timedOut where !error.attempts.isEmpty: "Allow more time with --connect-timeout or -m."
        case .timedOut: "Allow more time with -m."
        case .tooManyRedirects: "If that is no loop, raise --max-redirs."
        case .redirectRefused where error.advice?.contains("downgrade") == true: "To follow it, add --allow-downgrade."
        case .nameNotResolved: "Check the name, or give its address with --ip."
        case .clientCertificateRequired: "Give one with --cert."
        case .certificateSelfSigned, .certificateUnknownRoot:
            error.advice?.replacing("make it a trust anchor", with: "trust it with --cacert")
        case .redirectRefused, .requestBodyFailed: nil
        default:
            // Exceptions to the baseline have no flag.
            error.advice?.contains("options.") == true
                ? nil
                : error.advice?.replacing(
                    #/(, or|; for that,| For one below 1\.2,) allow \.\w+ for this name/#, with: ""
                ).replacing("..", with: ".")
        }
    }

    /// Whatever else ends a request in the TLS phase is about the certificate.
    private static let exitCodes: [DirectError.Code: Int32] = [
        .unsupportedScheme: 1, .redirectRefused: 1, .invalidRequest: 2, .invalidConfiguration: 2, .invalidAddress: 2,
        .invalidURL: 3, .proxyNotResolved: 5, .fileFailed: 26, .proxyFailed: 97, .nameNotResolved: 6,
        .resolverFailed: 6, .connectFailed: 7, .localResourcesExhausted: 7,
        .invalidResponse: 8, .http2ConnectionFailed: 16, .truncatedResponse: 18, .requestBodyFailed: 26, .timedOut: 28,
        .handshakeFailed: 35, .bindFailed: 45, .tooManyRedirects: 47, .emptyReply: 52, .sendFailed: 55,
        .receiveFailed: 56, .invalidIdentity: 58, .clientCertificateRequired: 58, .clientCertificateRejected: 58,
        .decodingFailed: 61, .bodyTooLarge: 63, .invalidTrustInput: 77, .pinMismatch: 90, .stapleInvalid: 91,
        .http2StreamFailed: 92, .headTooLarge: 100,
    ]
}

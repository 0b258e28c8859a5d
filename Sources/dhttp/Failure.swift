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
        case let error as DirectError where (error.underlyingError as? DirectError)?.code == .timedOut:
            self.init(error.underlyingError ?? error)
        case let error as DirectError:
            self.init(
                exitCode: ExitStatus.code(for: error),
                error.descriptionWithoutAdvice + (error.commandAdvice.map { " " + $0 } ?? ""))
        default:
            self.init(exitCode: 1, "\(error)")
        }
    }

    func report() { Terminal.diagnose("dhttp: (\(exitCode)) \(message)", style: .error) }
}

extension DirectError {
    var descriptionWithoutAdvice: String { String(description.dropLast(advice.map { $0.count + 1 } ?? 0)) }

    /// The library's advice names Swift options. Here it must name flags.
    var commandAdvice: String? {
        switch code {
        case .timedOut where advice?.contains("--") == true: advice
        case .timedOut where advice?.contains("silence") == true: "Allow more time with -m or --speed-time."
        case .timedOut where !attempts.isEmpty: "Allow more time with --connect-timeout or -m."
        case .timedOut: "Allow more time with -m."
        case .tooManyRedirects: "If that is no loop, raise --max-redirs."
        case .redirectRefused where advice?.contains("downgrade") == true: "To follow it, add --allow-downgrade."
        case .nameNotResolved where advice?.contains("allowsUnsafeFallback") == true:
            "The system resolver is no fallback from DoH, over http or with -k. Use --ip, or --unsafe-dns-fallback."
        case .truncatedResponse where advice != nil: "To accept such a body, add --no-close-notify."
        case .invalidConfiguration where advice?.contains("allowsCleartextToken") == true:
            "Use https, or add --httpdns-cleartext."
        case .nameNotResolved: "Check the name, or give its address with --ip."
        case .clientCertificateRequired: "Give one with --cert."
        case .certificateSelfSigned, .certificateUnknownRoot:
            advice?.replacing("make it a trust anchor", with: "trust it with --cacert")
        case .redirectRefused, .requestBodyFailed, .bodyTooLarge: nil
        default:
            // Other exceptions to the baseline have no flag.
            advice?.contains("options.") == true
                ? nil
                : advice?.replacing(
                    #/allow \.(oldTLSVersions|noForwardSecrecy|noSecureRenegotiation) for this name/#,
                    with: "add --legacy-tls"
                ).replacing(
                    #/, or allow \.\w+ for this name/#, with: ""
                ).replacing("..", with: ".")
        }
    }
}

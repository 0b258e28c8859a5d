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
                error.summary + "." + (error.commandAdvice.map { " " + $0 } ?? ""))
        default:
            self.init(exitCode: 1, "\(error)")
        }
    }

    func report() { Terminal.diagnose("dhttp: (\(exitCode)) \(message)", style: .error) }
}

extension DirectError {
    /// The advice, with a flag in place of the Swift option.
    var commandAdvice: String? {
        switch code {
        case .timedOut where advice == nil: "Allow more time with --connect-timeout or -m."
        // The general advice is about the pool's limits, which have no flags.
        case .timedOut where phase == .queue: setting?.flagAdvice
        default: advice(endingWith: setting?.flagAdvice)
        }
    }
}

extension DirectError.Setting {
    /// Nil if no flag changes the setting.
    fileprivate var flagAdvice: String? {
        switch self {
        case .totalTimeout, .attemptTimeout, .headTimeout: "Allow more time with -m."
        case .connectTimeout: "Allow more time with --connect-timeout."
        case .silenceTimeout: "Allow more time with -m or --speed-time."
        case .maxRedirects: "If that is no loop, raise --max-redirs."
        case .allowsDowngrade: "To follow it, add --allow-downgrade."
        case .decodesContent: "To get the bytes as they came, drop --compressed."
        case .requiresCloseNotify: "To accept such a body, add --no-close-notify."
        case .addresses: "Check the name, or give its address with --ip."
        case .allowsUnsafeFallback:
            "The system resolver is no fallback from DoH, over http or with -k. Use --ip, or --unsafe-dns-fallback."
        case .allowsCleartextToken: "Use https, or add --httpdns-cleartext."
        case .anchors: "If you trust the issuer, give its certificate with --cacert."
        case .identity: "Give one with --cert."
        case .ech: "To send the name in the clear, use --ech false."
        case .oldTLSVersions, .noForwardSecrecy, .noSecureRenegotiation: "To accept that, add --legacy-tls."
        case .queueTimeout, .maxHeadBytes, .maxHeaderFields, .maxInterimResponses, .maxChunkLineBytes, .maxBodyBytes,
            .maxContentCodings, .maxZstdWindowBytes, .http2PingTimeout, .maxWaitingRequests, .answerTimeout,
            .maxMessageBytes, .replayableBody, .weakKeys, .weakSignatures, .otherKeyUsage:
            nil
        }
    }
}

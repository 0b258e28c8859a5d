import DirectHTTPFoundation

/// Every failure of this library.
///
///     do {
///         print(try await client.send(request).text)
///     } catch let error as DirectError where error.code == .timedOut {
///         print(error.phase, error.serverMayHaveSeenRequest)
///     }
public struct DirectError: Error, Sendable {
    /// How far a request had come.
    public struct Phase: Sendable, Hashable, CustomStringConvertible {
        /// The name of the phase, such as `connect`.
        public let description: String

        /// Checking the configuration, the URL or the request.
        public static let setup = Phase(description: "setup")
        /// Finding addresses for the name.
        public static let resolve = Phase(description: "resolve")
        /// Waiting for a connection of the pool.
        public static let queue = Phase(description: "queue")
        /// Opening a TCP connection.
        public static let connect = Phase(description: "connect")
        /// The TLS handshake and the judging of the certificate.
        public static let tls = Phase(description: "tls")
        /// Sending the request and waiting for the response's head.
        public static let request = Phase(description: "request")
        /// Receiving or decoding the response's body.
        public static let body = Phase(description: "body")
        /// Following a redirect.
        public static let redirect = Phase(description: "redirect")
    }

    /// An address to which connecting failed.
    public struct Attempt: Sendable {
        /// Where the connection was to go.
        public let endpoint: Endpoint
        /// Why connecting to this address failed.
        public let error: DirectError
        /// Whether it was tried over QUIC. TCP to the same address is an attempt of its own.
        public let isQUIC: Bool
        /// The address of the proxy that was asked for a tunnel, if any.
        public let proxy: Endpoint?

        /// Pairs an address with its failure.
        public init(endpoint: Endpoint, error: DirectError) { self.init(Route(to: endpoint), error: error) }

        init(_ route: Route, error: DirectError) {
            endpoint = route.peer
            isQUIC = route.isQUIC
            proxy = route.proxy
            self.error = error
        }

        package var route: String {
            "\(endpoint)" + (isQUIC ? " over QUIC" : "") + (proxy.map { " through \($0)" } ?? "")
        }
    }

    /// A resolver that did not lead to a connection.
    public struct ResolverFailure: Sendable {
        /// The resolver's name.
        public let resolver: String
        /// Its own failure, or that of the addresses it gave.
        public let error: DirectError

        package init(resolver: String, error: DirectError) {
            self.resolver = resolver
            self.error = error
        }
    }

    private struct Details {
        let code: Code
        var reason: String
        var generalAdvice: String?
        var setting: Setting?
        var phase: Phase
        var name: String?
        var attempts: [Attempt] = []
        var metrics: RequestMetrics?
        var serverMayHaveSeenRequest = false
        var underlyingError: (any Error)?
        var certificates: [PeerCertificate] = []
        var response: Response?
        var tunnelStatus: Int?
        var isAboutName = false
    }

    /// Every function that can throw one reserves room for it, also when all goes well.
    private var details: CopyOnWrite<Details>

    /// What kind of failure this is.
    public var code: Code { details.value.code }
    /// What happened, in words. Control characters from a peer are escaped.
    public var reason: String {
        get { details.value.reason }
        set { details.value.reason = newValue }
    }
    /// What to do about the failure, if there is something to say.
    public var advice: String? {
        get { advice(endingWith: setting?.advice) }
        set { (generalAdvice, setting) = (newValue, nil) }
    }
    /// The part of the advice that is not about `setting`.
    package var generalAdvice: String? {
        get { details.value.generalAdvice }
        set { details.value.generalAdvice = newValue }
    }
    package var setting: Setting? {
        get { details.value.setting }
        set { details.value.setting = newValue }
    }
    /// How far the request had come.
    public var phase: Phase {
        get { details.value.phase }
        set { details.value.phase = newValue }
    }
    /// The host name of the URL that failed.
    public var name: String? {
        get { details.value.name }
        set { details.value.name = newValue }
    }
    /// Each address that was tried, when none gave a connection.
    public var attempts: [Attempt] {
        get { details.value.attempts }
        set { details.value.attempts = newValue }
    }
    /// What was measured up to the failure.
    public var metrics: RequestMetrics? {
        get { details.value.metrics }
        set { details.value.metrics = newValue }
    }
    /// False only if the request provably was not processed, so that even a POST can be sent again.
    public var serverMayHaveSeenRequest: Bool {
        get { details.value.serverMayHaveSeenRequest }
        set { details.value.serverMayHaveSeenRequest = newValue }
    }
    /// What the caller's own code threw, such as a body's sequence or a resolver.
    public var underlyingError: (any Error)? {
        get { details.value.underlyingError }
        set { details.value.underlyingError = newValue }
    }
    /// The server's certificates, leaf first, when they were the cause: as far as verified, or else as sent.
    public var certificates: [PeerCertificate] {
        get { details.value.certificates }
        set { details.value.certificates = newValue }
    }
    /// What the server answered, if its status was refused or its body was not the JSON expected.
    public var response: Response? {
        get { details.value.response }
        set { details.value.response = newValue }
    }
    /// A proxy's answer to CONNECT, if one came.
    package var tunnelStatus: Int? {
        get { details.value.tunnelStatus ?? attempts.last?.error.tunnelStatus }
        set { details.value.tunnelStatus = newValue }
    }

    /// Whether a resolver that failed so is working, and only will not serve what it was asked for.
    package var isAboutName: Bool { details.value.isAboutName || code == .nameNotResolved }

    package func aboutName() -> DirectError {
        var error = self
        error.details.value.isAboutName = true
        return error
    }

    /// Makes an error, as a resolver or a test may want to. The other properties can be set afterwards.
    public init(
        _ code: Code, _ reason: String, advice: String? = nil, phase: Phase = .setup,
        underlyingError: (any Error)? = nil
    ) {
        details = CopyOnWrite(
            Details(code: code, reason: reason, generalAdvice: advice, phase: phase, underlyingError: underlyingError))
    }

    package init(
        _ code: Code, _ reason: String, advice: String? = nil, setting: Setting?, phase: Phase = .setup,
        underlyingError: (any Error)? = nil
    ) {
        self.init(code, reason, advice: advice, phase: phase, underlyingError: underlyingError)
        self.setting = setting
    }

    package static func limit(_ code: Code, _ reason: String, _ setting: Setting) -> DirectError {
        DirectError(code, reason, setting: setting)
    }

    /// The advice, with `sentence` as what it says of the setting.
    package func advice(endingWith sentence: String?) -> String? {
        let sentences = [generalAdvice, sentence].compactMap(\.self)
        return sentences.isEmpty ? nil : sentences.joined(separator: " ")
    }

    package static var cancelled: DirectError { DirectError(.cancelled, "the request was cancelled") }

    package static var deadlinePassed: DirectError {
        .limit(.timedOut, "the request did not finish in the time allowed", .totalTimeout)
    }

    package static var shutDown: DirectError {
        DirectError(.clientShutDown, "the client was shut down", advice: "Make a new client.")
    }

    package func during(_ phase: Phase) -> DirectError {
        var error = self
        error.phase = phase
        return error
    }
}

extension DirectError: CustomStringConvertible {
    /// The name, the reason, the cause at each address and the advice, on one line.
    public var description: String { summary + "." + (advice.map { " " + $0 } ?? "") }

    package var summary: String {
        var text = (name.map { "\($0): " } ?? "") + reason
        if attempts.count == 1 { text += " (at \(attempts[0].route))" }
        if attempts.count > 1 {
            text += " (tried \(attempts.map { "\($0.route): \($0.error.reason)" }.joined(separator: "; ")))"
        }
        if let skipped = metrics?.skippedRoutes, !skipped.isEmpty, metrics?.connection == nil {
            text += " (passed over \(skipped.map(\.description).joined(separator: "; ")))"
        }
        return text
    }
}

extension DirectError: LocalizedError {
    /// The error's ``description``, which Foundation also gives as `localizedDescription`.
    public var errorDescription: String? { description }
}

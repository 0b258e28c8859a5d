import DirectHTTP

/// Connects to one address at each call. It never sends a request.
struct Prober: Sendable {
    private let url: DirectURL
    private let judge: DirectClient
    /// Accepts any certificate so that a bad one can be described, and so must hold no client certificate.
    private let onlooker: DirectClient

    init(url: DirectURL, configuration: DirectClient.Configuration) {
        self.url = url
        var configuration = configuration
        configuration.resolving = ResolvingConfiguration()
        configuration.options.reusesConnections = false
        configuration.options.resumesSessions = false
        judge = DirectClient(configuration: configuration)
        configuration.trust = TrustConfiguration()
        configuration.options.identity = nil
        configuration.trust.defaultPolicy.dangerouslySkipsVerification = true
        onlooker = DirectClient(configuration: configuration)
    }

    func probe(_ address: IPAddress, from sources: [String]) async throws -> Probe {
        var probe = Probe(address: address, sources: sources)
        var request = DirectRequest(url: url)
        request.options.addresses = [address]
        do { probe.metrics = try await judge.preconnect(for: request) } catch let error as DirectError {
            // A fault in the flags says nothing of the address.
            guard error.phase != .setup else { throw error }
            probe.failure = error.attempts.first?.error ?? error
            probe.certificate = error.certificates.first
            guard error.phase == .tls, error.code != .timedOut else { return probe }
            probe.metrics = try? await onlooker.preconnect(for: request)
        }
        probe.certificate = probe.certificate ?? probe.tls?.certificates.first
        guard let certificate = probe.certificate else { return probe }
        request.options.serverName = .omitted
        let other = try? await onlooker.preconnect(for: request).connection?.tls?.certificates.first
        probe.withoutSNI = other.map { $0.fingerprint == certificate.fingerprint ? .same : .different } ?? .refused
        return probe
    }

    func shutdown() async {
        await judge.shutdown()
        await onlooker.shutdown()
    }
}

import DirectHTTP
import DirectHTTPFoundation

/// Connects to one address at each call, and sends it the request if it is trusted.
struct Prober: Sendable {
    enum Action {
        case connect, request, upgrade
    }

    /// So much of a body is hashed and searched.
    static let maxBodyBytes = 4 << 20

    private let texts: [[UInt8]]
    private let wantsECH: Bool
    private let judge: DirectClient
    /// Accepts any certificate so that a bad one can be described, and so must hold no client certificate.
    private let onlooker: DirectClient

    init(configuration: DirectClient.Configuration, texts: [[UInt8]]) {
        self.texts = texts
        wantsECH = configuration.trust.defaultPolicy.echInForce.mode >= .preferred
        var configuration = configuration
        configuration.resolving = ResolvingConfiguration()
        configuration.options.reusesConnections = false
        configuration.options.resumesSessions = false
        configuration.options.attemptTimeout = configuration.options.attemptTimeout ?? .seconds(10)
        judge = DirectClient(configuration: configuration)
        configuration.trust = TrustConfiguration()
        configuration.options.identity = nil
        configuration.trust.defaultPolicy.dangerouslySkipsVerification = true
        onlooker = DirectClient(configuration: configuration)
    }

    func probe(_ endpoint: Endpoint, from sources: [String], with given: DirectRequest, action: Action) async throws
        -> Probe
    {
        var probe = Probe(address: endpoint.address, sources: sources)
        var request = given
        request.options.endpoints = [endpoint]
        // The onlooker's handshakes would have to be as well hidden, and show little that the judge's does not.
        let hidesName = given.options.trust != nil || wantsECH
        do {
            switch action {
            case .connect: probe.metrics = try await judge.preconnect(for: request)
            case .request: try await ask(request, for: &probe)
            case .upgrade: try await upgrade(request, for: &probe)
            }
        } catch let error as DirectError {
            // A fault in the flags says nothing of the address.
            guard error.phase != .setup else { throw error }
            probe.failure = error.attempts.first?.error ?? error
            probe.certificate = error.certificates.first
            if error.metrics?.connection != nil {
                probe.metrics = error.metrics
            } else if error.phase == .tls, error.code != .timedOut, !hidesName {
                probe.metrics = try? await onlooker.preconnect(for: request)
            }
        }
        probe.certificate = probe.certificate ?? probe.tls?.certificates.first
        guard let certificate = probe.certificate else { return probe }
        let end = ([certificate] + (probe.failure == nil ? probe.tls?.certificates ?? [] : [])).map(\.notAfter).min()
        probe.daysLeft = end.map { $0.timeIntervalSinceNow / 86400 }
        guard !hidesName else { return probe }
        request.options.serverName = .omitted
        let other = try? await onlooker.preconnect(for: request).connection?.tls?.certificates.first
        probe.withoutSNI = other.map { $0.fingerprint == certificate.fingerprint ? .same : .different } ?? .refused
        return probe
    }

    private func ask(_ request: DirectRequest, for probe: inout Probe) async throws {
        try await judge.stream(request) { head, body in
            probe.metrics = body.metrics
            probe.answer = Probe.Answer(head: head, firstByteTime: body.metrics.firstByteTime)
            var bytes: [UInt8] = []
            var search = TextSearch(for: texts)
            for try await chunk in body {
                bytes += chunk.prefix(Self.maxBodyBytes - bytes.count)
                search.read(chunk)
                if bytes.count == Self.maxBodyBytes, search.hasFoundAll { break }
            }
            probe.answer?.hasTexts = search.hasFoundAll
            probe.answer?.bodyHash = String(hex: Digest.sha256.hash(bytes))
        }
    }

    private func upgrade(_ request: DirectRequest, for probe: inout Probe) async throws {
        let socket = try await judge.openWebSocket(request)
        probe.metrics = socket.metrics
        probe.answer = Probe.Answer(head: socket.head, firstByteTime: socket.metrics.firstByteTime, hasTexts: true)
        // The verdict is on the handshake alone.
        try? await socket.close()
    }

    func shutdown() async {
        await judge.shutdown()
        await onlooker.shutdown()
    }
}

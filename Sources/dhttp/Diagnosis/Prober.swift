import DirectHTTP
import DirectHTTPFoundation
import Synchronization

/// Connects to one address at each call, and sends it the request if it is trusted.
struct Prober: Sendable {
    enum Action {
        case connect, request, upgrade
    }

    /// The responses of one call, and the redirects that it has followed.
    private final class Trail: Sendable {
        let hops = Mutex<[(url: DirectURL, metrics: RequestMetrics)]>([])
        let redirects = Mutex<[DirectURL]>([])

        @Sendable func observe(_ event: ClientEvent) {
            guard event.kind == .responseReceived, let url = event.response?.url, let metrics = event.metrics else {
                return
            }
            hops.withLock { $0.append((url, metrics)) }
        }
    }

    /// So much of a body is hashed and searched.
    static let maxBodyBytes = 4 << 20

    private let wantsECH: Bool
    private let judge: DirectClient
    /// A judge that has the resolvers, for the other hosts that redirects lead to.
    private let follower: DirectClient
    /// Accepts any certificate so that a bad one can be described, and so must hold no client certificate.
    private let onlooker: DirectClient

    init(configuration: DirectClient.Configuration) {
        wantsECH = configuration.trust.defaultPolicy.echInForce.mode >= .preferred
        var configuration = configuration
        configuration.options.reusesConnections = false
        configuration.options.resumesSessions = false
        configuration.options.attemptTimeout = configuration.options.attemptTimeout ?? .seconds(10)
        follower = DirectClient(configuration: configuration)
        configuration.resolving = ResolvingConfiguration()
        judge = DirectClient(configuration: configuration)
        configuration.trust = TrustConfiguration()
        configuration.options.identity = nil
        configuration.trust.defaultPolicy.dangerouslySkipsVerification = true
        onlooker = DirectClient(configuration: configuration)
    }

    /// A `port` of zero is the URL's.
    func complete(_ probe: inout Probe, port: UInt16, for target: Target) async throws {
        var request = target.request
        request.options.endpoints = [Endpoint(address: probe.address, port: port)]
        let action = probe.isUsed ? target.action : .connect
        let trail = Trail()
        let follows = target.followsRedirects && action != .connect
        let sent = follows ? Self.keeping(request, to: probe.address, noting: trail) : request
        let client = follows ? follower : judge
        let started = ContinuousClock.now
        var failure: DirectError?
        do {
            switch action {
            case .connect: probe.metrics = try await client.preconnect(for: sent)
            case .request: try await ask(sent, with: client, texts: target.check.texts, for: &probe)
            case .upgrade: try await upgrade(sent, with: client, for: &probe)
            }
        } catch let error as DirectError {
            failure = error
        }
        probe.totalTime = .now - started
        probe.redirects = trail.redirects.withLock { $0 }
        // The onlooker's handshakes would have to be as well hidden, and show little that the judge's does not.
        let hidesName = request.options.trust != nil || wantsECH
        let own = trail.hops.withLock { $0 }.filter { $0.url.host == request.url.host }
        let hop = own.first(where: \.url.isSecure) ?? own.first
        if let failure {
            // A fault in the flags says nothing of the address.
            guard failure.phase != .setup || hop != nil else { throw failure }
            probe.failure = failure.attempts.first?.error ?? failure
            if probe.redirects.last?.host ?? request.url.host == request.url.host {
                probe.certificate = failure.certificates.first
            }
            if failure.metrics?.connection != nil {
                probe.metrics = failure.metrics
            } else if failure.phase == .tls, failure.code != .timedOut, !hidesName, hop == nil {
                probe.metrics = try? await onlooker.preconnect(for: request)
            }
        }
        // The connection that is described is this address's, wherever the redirects ended.
        if let hop { probe.metrics = hop.metrics }
        probe.certificate = probe.certificate ?? probe.tls?.certificates.first
        guard let certificate = probe.certificate else { return }
        let end = ([certificate] + (probe.failure == nil ? probe.tls?.certificates ?? [] : [])).map(\.notAfter).min()
        probe.daysLeft = end.map { $0.timeIntervalSinceNow / 86400 }
        guard !hidesName, request.url.isSecure else { return }
        request.options.serverName = .omitted
        let other = try? await onlooker.preconnect(for: request).connection?.tls?.certificates.first
        probe.withoutSNI = other.map { $0.fingerprint == certificate.fingerprint ? .same : .different } ?? .refused
    }

    /// The request, changed so that a redirect within its host stays at the address, on any port.
    private static func keeping(_ request: DirectRequest, to address: IPAddress, noting trail: Trail) -> DirectRequest {
        var kept = request
        let (first, handler) = (request.url, request.options.redirects?.handler)
        kept.options.observer = trail.observe
        kept.options.redirects?.handler = { response, proposed in
            var next: DirectRequest?
            do { next = try await handler?(response, proposed) } catch let refusal as Failure {
                throw DirectError(.redirectRefused, String(refusal.message.dropLast()))
            }
            guard let url = next?.url else { return nil }
            trail.redirects.withLock { $0.append(url) }
            if url.host == first.host, url.port != first.port {
                next?.options.endpoints = [Endpoint(address: address, port: 0)]
            }
            return next
        }
        return kept
    }

    private func ask(_ request: DirectRequest, with client: DirectClient, texts: [[UInt8]], for probe: inout Probe)
        async throws
    {
        try await client.stream(request) { head, body in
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

    private func upgrade(_ request: DirectRequest, with client: DirectClient, for probe: inout Probe) async throws {
        let socket = try await client.openWebSocket(request)
        probe.metrics = socket.metrics
        probe.answer = Probe.Answer(head: socket.head, firstByteTime: socket.metrics.firstByteTime, hasTexts: true)
        // The verdict is on the handshake alone.
        try? await socket.close()
    }

    func shutdown() async {
        for client in [judge, follower, onlooker] { await client.shutdown() }
    }
}

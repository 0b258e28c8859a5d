import Synchronization

/// The routes that an exchange may take: those to one origin through any of some peers.
struct Routes {
    let origin: Origin
    var demand: Demand
    /// Caps the connect timeout, where another resolver's addresses would need time too.
    var patience = Interval.forever
    /// The resolver's answer that the peers are from, if they were not given.
    var candidate: ResolverChain.Candidate?
    /// Set if the one peer was picked to balance the load.
    var lease: PeerLease?
}

/// What a loop knows of one scheme, host and port, so that a request to it parses, matches and looks up nothing.
final class Destination: Sendable {
    private final class Answer: Sendable {
        let kept: ResolverChain.KeptAnswer
        let way: ServicePlan.Way

        init(_ kept: ResolverChain.KeptAnswer, way: ServicePlan.Way) {
            self.kept = kept
            self.way = way
        }
    }

    private struct State {
        /// The most recent first. There is one for each set of connection options in use.
        var origins: [Origin] = []
        var answer: Answer?
        var proxyNeedingName: Proxy?
    }

    private static let maxOrigins = 4

    let host: Host
    let key: RouteKey
    /// Where the route map sends it.
    let target: Host
    let targetPort: UInt16
    /// Those of the route map, or the one that the host is.
    let fixedPeers: [Endpoint]?
    fileprivate let authority: String
    let isSecure: Bool
    let port: UInt16
    /// Nil if the name is refused unless a request brings a policy.
    private let trust: TrustProfile?
    /// That of requests whose options say nothing about the connection.
    private let usualOrigin: Origin?
    private let state: Mutex<State>

    init(of url: DirectURL, in engine: Engine) {
        host = url.parsedHost
        port = url.port
        authority = url.authority
        isSecure = url.isSecure
        key = RouteKey(DestinationTable.Key(authority: authority, isSecure: isSecure))
        trust = try? engine.trust.table.profile(for: host, isSecure: isSecure, override: nil)
        let mapped = engine.routes.destination(for: host, port: port)
        target = mapped.host
        targetPort = mapped.port
        fixedPeers = mapped.endpoints ?? mapped.host.address.map { [Endpoint(address: $0, port: mapped.port)] }
        usualOrigin = trust.map {
            Origin(host: url.parsedHost, port: url.port, isSecure: url.isSecure, trust: $0, options: engine.connection)
        }
        state = Mutex(State(origins: usualOrigin.map { [$0] } ?? []))
    }

    /// The proxy that has refused a tunnel to the host's addresses.
    var proxyNeedingName: Proxy? {
        get { state.withLock { $0.proxyNeedingName } }
        set { state.withLock { $0.proxyNeedingName = newValue } }
    }

    var isDiverted: Bool { target != host || targetPort != port }

    func origin(for settings: Settings, in engine: Engine) throws(DirectError) -> Origin {
        let identity = engine.trust.identity(for: host)
        if let usualOrigin, case .none = identity, settings.connectsAsUsual(under: engine.options) {
            return usualOrigin
        }
        var options = try settings.connection()
        if let identity, !settings.hasOwnIdentity { options.identity = identity }
        if let trust, !settings.hasOwnTrust { return origin(trust, options) }
        let profile = try engine.trust.table.profile(
            for: host, isSecure: isSecure, override: settings.trust, leastECH: settings.echAfterRedirect)
        return origin(profile, options)
    }

    /// The same origin by way of a proxy.
    func origin(_ direct: Origin, through proxy: ProxyHop) -> Origin { origin(direct.trust, direct.options, proxy) }

    private func origin(_ trust: TrustProfile, _ options: ConnectionOptions, _ proxy: ProxyHop? = nil) -> Origin {
        state.withLock { state in
            for origin in state.origins
            where origin.trust === trust && origin.options == options && origin.proxy == proxy {
                return origin
            }
            let origin = Origin(
                host: host, port: port, isSecure: isSecure, trust: trust, options: options, proxy: proxy)
            state.origins = [origin] + state.origins.prefix(Self.maxOrigins - 1)
            return origin
        }
    }

    /// Nil if a `RouteFinder` must look: there is a proxy, or no answer at hand that this request may use.
    func knownRoutes(to origin: Origin, settings: Settings, in engine: Engine) throws(DirectError) -> Routes? {
        if let path = settings.givenRoute.flatMap(Self.socketPath) {
            guard engine.addressFilter == nil else {
                throw DirectError(
                    .addressRefused, "a client with an address filter uses no Unix socket", phase: .resolve)
            }
            return Routes(origin: origin, demand: Demand(peers: [try .unixSocket(at: path)]))
        }
        if settings.usesProxies, case .some = try settings.proxies?.proxy(for: self) { return nil }
        if let peers = givenPeers(settings) {
            return origin.needsECHRecord ? nil : try routes(to: origin, at: peers, settings: settings, in: engine)
        }
        guard let answer = state.withLock({ $0.answer }), engine.resolvers.isCurrent(answer.kept, for: origin),
            answer.way.hints != nil || !origin.needsECHRecord,
            let peers = try? allowed(answer.way.peers, settings: settings, in: engine)
        else { return nil }
        let candidate = answer.kept.candidate
        return Routes(
            origin: origin, demand: Demand(peers: peers, service: answer.way.hints),
            patience: candidate.hasFallbackResolver ? settings.timeForAttempt.half : .forever, candidate: candidate)
    }

    private static func socketPath(in options: CopyOnWrite<RequestOptions>) -> String? { options.value.unixSocketPath }

    /// Nil if the resolvers are to be asked.
    func givenPeers(_ settings: Settings) -> [Endpoint]? {
        guard let given = settings.givenRoute else { return fixedPeers }
        return given.value.endpoints.map(peers(at:))
            ?? given.value.addresses?.map { Endpoint(address: $0, port: targetPort) }
    }

    func peers(at endpoints: [Endpoint]) -> [Endpoint] { endpoints.map { $0.defaulting(toPort: targetPort) } }

    func keep(_ answer: ResolverChain.KeptAnswer, way: ServicePlan.Way) {
        state.withLock { $0.answer = Answer(answer, way: way) }
    }

    func routes(to origin: Origin, at peers: [Endpoint], settings: Settings, in engine: Engine) throws(DirectError)
        -> Routes
    {
        Routes(origin: origin, demand: Demand(peers: try allowed(peers, settings: settings, in: engine)))
    }

    /// Every address of a server passes here, on every hop.
    private func allowed(_ peers: [Endpoint], settings: Settings, in engine: Engine) throws(DirectError) -> [Endpoint] {
        guard peers.allSatisfy({ $0.socketPath == nil }) else {
            throw DirectError(
                .invalidAddress, "a Unix socket cannot be an endpoint", advice: "Set options.unixSocketPath.")
        }
        var peers = peers
        if let family = settings.addressFamily { peers.removeAll { $0.address.family != family } }
        guard !peers.isEmpty else {
            let kind = settings.addressFamily.map { $0 == .ipv4 ? "IPv4 " : "IPv6 " } ?? ""
            throw DirectError(.nameNotResolved, "there is no \(kind)address to connect to", phase: .resolve)
        }
        let allowed = engine.addressFilter.map { filter in peers.filter { filter.allows($0.address) } } ?? peers
        guard !allowed.isEmpty else {
            let list = peers.prefix(8).map(\.address.description).joined(separator: ", ")
            throw DirectError(.addressRefused, "the address filter refuses \(list)", phase: .resolve)
        }
        return allowed
    }
}

/// The destinations of one loop. Each loop has its own, so that they share no lock.
final class DestinationTable: Sendable {
    fileprivate struct Key: Hashable {
        let authority: String
        let isSecure: Bool
    }

    private struct State {
        var recent: Destination?
        var all = BoundedMap<Key, Destination>(capacity: 1024)
    }

    private let state = Mutex(State())

    func destination(of url: DirectURL, in engine: Engine) -> Destination {
        state.withLock { state in
            if let recent = state.recent, recent.isSecure == url.isSecure, url.hasAuthority(recent.authority) {
                return recent
            }
            let key = Key(authority: url.authority, isSecure: url.isSecure)
            state.recent = state.all.use(key)
            if let known = state.recent { return known }
            let destination = Destination(of: url, in: engine)
            state.all[key] = destination
            state.recent = destination
            return destination
        }
    }

    func removeAll() { state.withLock { $0 = State() } }
}

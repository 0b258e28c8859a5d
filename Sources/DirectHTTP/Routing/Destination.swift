import Synchronization

/// What a loop knows of one scheme, host and port, so that a request to it parses, matches and looks up nothing.
final class Destination: Sendable {
    /// All that a plan's first step depends on, but for the time.
    struct Conditions: Equatable, Sendable {
        private enum Given: Equatable {
            case nothing
            case unixSocket(String)
            case endpoints([Endpoint])
            case addresses([IPAddress])
        }

        private let origin: Origin
        private let given: Given
        private let family: IPAddress.Family?
        private let answers: Int
        var health: Int

        @inline(__always) init(_ origin: Origin, _ settings: Settings, in engine: Engine) {
            self.origin = origin
            given =
                settings.givenRoute.flatMap {
                    $0.value.unixSocketPath.map(Given.unixSocket) ?? $0.value.endpoints.map(Given.endpoints)
                        ?? $0.value.addresses.map(Given.addresses)
                } ?? .nothing
            family = settings.addressFamily
            answers = engine.resolvers.version
            health = engine.transport.health.version
        }
    }

    private struct State {
        /// The most recent first. There is one for each set of connection options in use.
        var origins: [Origin] = []
        /// How the last plans began.
        var firstSteps: [(conditions: Conditions, routes: CopyOnWrite<Routes>)] = []
    }

    private static let maxOrigins = 4

    let host: Host
    /// The scheme and the authority.
    let name: String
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
        name = (isSecure ? "https://" : "http://") + authority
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

    /// `direct` by way of a proxy.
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

    /// Nil if it takes a plan: there is a choice to make or something to look up, and no step is kept for it.
    func firstStep(to origin: Origin, settings: Settings, in engine: Engine) -> CopyOnWrite<Routes>? {
        var rule: AddressRule { AddressRule(family: settings.addressFamily, filter: engine.addressFilter?.allows) }
        let conditions = Conditions(origin, settings, in: engine)
        let kept = state.withLock { state in
            state.firstSteps.firstIndex { $0.conditions == conditions }.map { state.firstSteps[$0].routes }
        }
        if let kept, kept.validUntil == .never || engine.clock.now < kept.validUntil {
            // The filter is the caller's closure, and may have changed its mind.
            return engine.addressFilter == nil || kept.request.peers.allSatisfy(rule.allows) ? kept : nil
        }
        // One given address leaves only the choice of QUIC, which is worth a report once anything has failed.
        guard givenCount(settings) == 1, origin.proxy == nil, !origin.ech.needsRecord,
            !origin.mayUseQUIC || conditions.health == 0, let peers = try? givenPeers(settings, in: engine),
            rule.allows(peers[0])
        else { return nil }
        let routes = CopyOnWrite(Routes(ConnectionRequest(peers: peers), validUntil: .never))
        keep(routes, under: conditions)
        return routes
    }

    func keep(_ routes: CopyOnWrite<Routes>, under conditions: Conditions) {
        state.withLock { state in
            if state.firstSteps.count == Self.maxOrigins { state.firstSteps.removeLast() }
            state.firstSteps.insert((conditions, routes), at: 0)
        }
    }

    private func givenCount(_ settings: Settings) -> Int? {
        guard let given = settings.givenRoute else { return fixedPeers?.count }
        return given.value.unixSocketPath != nil ? 1 : given.value.endpoints?.count ?? given.value.addresses?.count
    }

    /// Nil if the resolvers are to be asked.
    func givenPeers(_ settings: Settings, in engine: Engine) throws(DirectError) -> [Endpoint]? {
        if let path = settings.unixSocket {
            guard engine.addressFilter == nil else {
                throw DirectError(
                    .addressRefused, "a client with an address filter uses no Unix socket", phase: .resolve)
            }
            return [try .unixSocket(at: path)]
        }
        let given = settings.givenRoute
        let peers =
            given?.value.endpoints?.map { $0.defaulting(toPort: targetPort) }
            ?? given?.value.addresses?.map { Endpoint(address: $0, port: targetPort) } ?? fixedPeers
        guard peers?.allSatisfy({ $0.socketPath == nil }) != false else {
            throw DirectError(
                .invalidAddress, "a Unix socket cannot be an endpoint", advice: "Set options.unixSocketPath.")
        }
        return peers
    }
}

/// The destinations of one loop. Each loop has its own, so that they share no lock.
final class DestinationTable: Sendable {
    private struct Key: Hashable {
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

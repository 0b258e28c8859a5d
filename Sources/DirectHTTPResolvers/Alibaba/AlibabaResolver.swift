import DirectHTTPFoundation
import Synchronization

/// A resolver that asks Alibaba Cloud's HTTPDNS. It is tested against a local mock server, not the live service.
///
/// If the service refuses a signature because this machine's clock is wrong, the resolver signs again by the service's
/// `Date`, and keeps the correction. Over cleartext, a plain answer to an encrypted request is refused.
///
/// The codes `DomainNotExist` and `RRNotExist` mean that a name has no address. Any other `no_ip_code` is a failure,
/// which leaves an expired answer in place. A failure's `underlyingError` is a ``ServiceError`` if the service gave a
/// code.
///
///     configuration.resolving.add(try AlibabaResolver(account: "100000", secret: secret))
public final class AlibabaResolver: AddressResolver, BatchService, BuiltInResolver {
    private struct State {
        var schedule = AlibabaSchedule()
        var scheduling: Promise<Void>?
        /// The service's clock less this machine's, in seconds.
        var skew = 0
    }

    static let batchSize = 5
    /// The codes that a wrong clock can cause.
    private static let clockCodes: Set = [
        "SignatureExpired", "InvalidDuration", "InvalidTimestamp", "InvalidSignature",
    ]
    /// The codes that another server would repeat, and what to do about each.
    private static let refusals = [
        "InvalidHost": "Check the name.", "InvalidAccount": "Check the account id.",
        "AccountNotExists": "Check the account id.", "InvalidSignature": "Check the secret.",
        "UnsignedInterfaceDisabled": "Give the account's secret.", "SignatureExpired": "Check this machine's clock.",
        "InvalidDuration": "Check this machine's clock.",
    ]

    private let query: AlibabaQuery
    private let firstServers: [ServiceServer]
    private let schedulers: [ServiceServer]
    private let region: Region?
    private let client: ServiceClient
    private let rotation: Rotation<ServiceServer>
    private let schedulerRotation: Rotation<ServiceServer>
    private let state = Mutex(State())

    /// The resolver's name, which is `alibaba` or `alibaba-v1`.
    public var name: String { query.isV1 ? "alibaba-v1" : "alibaba" }

    package var service: [String] { query.identity + firstServers.map(\.identity) }

    /// Requests are signed if there is a `secret`. With a `clientAddress`, the service answers as it would to that one.
    public init(
        account: String, secret: String? = nil, api: API = .v2, servers: Servers = .region(.china),
        clientAddress: IPAddress? = nil, options: ResolverOptions = ResolverOptions()
    ) throws(DirectError) {
        query = try AlibabaQuery(account: account, secret: secret, api: api, clientAddress: clientAddress)
        firstServers = try servers.expanded()
        schedulers =
            firstServers + [servers.lastScheduler].compactMap { $0.flatMap { try? ServiceServer(endpoint: $0) } }
        region = servers.region
        client = try ServiceClient(options)
        rotation = Rotation(retryDelay: options.retryDelay)
        schedulerRotation = Rotation(retryDelay: options.retryDelay)
    }

    /// Asks for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer { try await answer(for: host) }

    /// Asks for several hosts in each request.
    public func resolve(batch hosts: [String]) async throws -> [String: ResolverAnswer] {
        try await answers(for: hosts)
    }

    /// Closes the resolver's connections, and asks the scheduler for servers again.
    public func networkChanged() {
        state.withLock { $0.schedule.networkChanged() }
        client.networkChanged()
    }

    /// A lookup waits for scheduling only when the servers that it knows have failed.
    func ask(for names: [DomainName]) async throws -> [String: ResolverAnswer] {
        scheduleIfDue()
        let known = state.withLock { $0.schedule }
        do { return try await ask(for: names, following: known) } catch {
            let code = ((error as? DirectError)?.underlyingError as? ServiceError)?.code
            if !known.isDisabled, Self.refusals[code ?? ""] == nil {
                state.withLock { $0.schedule.everyServerFailed() }
            }
            scheduleIfDue()
            await schedulingEnded()
            let latest = state.withLock { $0.schedule }
            guard latest.servers != known.servers || latest.isDisabled != known.isDisabled else { throw error }
            return try await ask(for: names, following: latest)
        }
    }

    package func schedulingEnded() async { try? await state.withLock { $0.scheduling }?.value }

    private func ask(for names: [DomainName], following schedule: AlibabaSchedule) async throws
        -> [String: ResolverAnswer]
    {
        guard !schedule.isDisabled else {
            throw DirectError(.resolverFailed, "the service has switched this account off")
        }
        return try await rotation.ask(schedule.servers + firstServers) { [self] server in
            let body = try await fetch(from: server) { try query.lookUp(names, now: $0) }
            guard !query.isV1 else { return try AlibabaReply.v1(body) }
            let key = query.encryption?.key.bytes
            return try AlibabaReply.v2(body, key: key, acceptsPlain: key == nil || server.url.isSecure)
        }
    }

    private func scheduleIfDue() {
        guard let region else { return }
        let started: Promise<Void>? = state.withLock { state in
            guard state.schedule.begin(now: .now) else { return nil }
            state.scheduling = Promise()
            return state.scheduling
        }
        guard let started else { return }
        Task.detached { [self] in
            let nonce = String(hex: (0..<8).map { _ in UInt8.random(in: 0 ... .max) })
            let found = try? await schedulerRotation.ask(schedulers) { [self] server in
                let body = try await fetch(from: server) { query.schedule(region: region.code, nonce: nonce, now: $0) }
                return (server, try AlibabaReply.schedule(body))
            }
            if let (source, reply) = found {
                // The last scheduler has a name of its own, which the scheduled servers do not share.
                let model = firstServers.contains(source) ? source : firstServers[0]
                let servers = reply.servers.map { model.moved(to: $0.address, port: $0.port) }
                state.withLock { $0.schedule.succeeded(with: servers, isDisabled: reply.isDisabled, now: .now) }
            } else {
                state.withLock { $0.schedule.failed(now: .now) }
            }
            started.fulfil(with: .success(()))
        }
    }

    /// If the service refuses the time and its `Date` shows why, the request is signed again by the service's clock.
    private func fetch(
        from server: ServiceServer, mayCorrectClock: Bool = true, _ target: (_ now: Int) throws -> AlibabaQuery.Target
    ) async throws -> [UInt8] {
        let skew = state.withLock { $0.skew }
        let (path, parameters) = try target(Self.localTime + skew)
        let response = try await client.send(server.request(path: path, parameters))
        guard let code = AlibabaReply.errorCode(in: response.body) else {
            guard response.status.code == 200 else { throw response.statusError }
            return response.body
        }
        if mayCorrectClock, Self.clockCodes.contains(code), let seen = Self.skew(of: response), abs(seen - skew) > 30 {
            state.withLock { $0.skew = seen }
            return try await fetch(from: server, mayCorrectClock: false, target)
        }
        let error = DirectError(
            .resolverFailed, "the service answered \(code)", advice: Self.refusals[code],
            underlyingError: ServiceError(code: code, status: response.status.code))
        guard Self.refusals[code] == nil else {
            throw Refusal(error: code == "InvalidHost" ? error.aboutName() : error)
        }
        throw error
    }

    private static var localTime: Int { Int(Date().timeIntervalSince1970) }

    private static func skew(of response: DirectResponse) -> Int? {
        response.headerFields["date"].flatMap(HTTPDate.parse).map { $0 - localTime }
    }
}

extension AlibabaResolver: CustomReflectable {
    /// An empty mirror, so that `dump` shows nothing of the account.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

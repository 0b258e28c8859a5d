import DirectHTTPCore

/// When the steps of opening a connection ended.
struct ConnectTimeline {
    var started: Instant
    var connected: Instant
    var ready: Instant
}

/// A channel whose peer, if it speaks TLS, has been judged and trusted.
struct EstablishedChannel {
    let channel: Channel
    let info: ConnectionInfo
    let timeline: ConnectTimeline
}

/// Opens one connection by running an `RoutePlanner`.
final class ConnectRace: TimerTarget {
    typealias Completion = (Result<EstablishedChannel, DirectError>) -> Void

    private let origin: Origin
    private let worker: Worker
    private let timeout: Interval
    private let proxyAddresses: [IPAddress]
    private let started = Instant.now
    private var race: RoutePlanner
    private var attempts: [TCPConnector] = []
    private var timer = LoopTimer()
    private var completion: Completion?

    init(to origin: Origin, demand: Demand, worker: Worker, completion: @escaping Completion) {
        self.origin = origin
        self.worker = worker
        self.completion = completion
        timeout = demand.connectTimeout
        proxyAddresses = demand.proxyAddresses
        let addresses = worker.shared.health.withLock { [started] in
            $0.arrange(
                demand.addresses, by: worker.shared.settings.addressOrder, route: RouteKey(origin),
                port: origin.dialPort, now: started)
        }
        race = RoutePlanner(
            addresses: addresses, port: origin.dialPort, stagger: Interval(worker.shared.settings.raceDelay),
            timeout: timeout, now: started)
    }

    var phase: DirectError.Phase { attempts.contains { $0.phase == .tls } ? .tls : .connect }

    func attempts(ifEndedBy error: DirectError) -> [DirectError.Attempt] {
        race.failures + attempts.map { DirectError.Attempt(endpoint: $0.endpoint, error: $0.unfinished(error.code)) }
    }

    func advance() {
        while completion != nil, let action = race.next(now: .now) {
            switch action {
            case .connect(let address):
                start(Endpoint(address: address, port: origin.dialPort))
            case .expire:
                for attempt in attempts {
                    var error = attempt.unfinished(.timedOut)
                    error.reason += " within \(timeout)"
                    error.advice = "If the network is that slow, raise options.connectTimeout."
                    attempt.abandon()
                    record(error, at: attempt.endpoint)
                }
            case .lost(let error):
                finish(.failure(error))
            }
        }
        if completion != nil { timer.set(at: race.wakeTime, for: self, on: worker.loop) }
    }

    func timerFired() { advance() }

    func abandon() {
        completion = nil
        timer.cancel(on: worker.loop)
        for attempt in exchange(&attempts, with: []) { attempt.abandon() }
    }

    private func start(_ endpoint: Endpoint) {
        do {
            let attempt = try TCPConnector(
                to: endpoint, proxyAddresses: proxyAddresses, origin: origin, worker: worker
            ) { result in
                switch result {
                case .success(let success):
                    self.won(success, at: endpoint)
                case .failure(let error):
                    self.record(error, at: endpoint)
                    self.advance()
                }
            }
            attempts.append(attempt)
        } catch {
            record(error.during(.connect), at: endpoint)
        }
    }

    private func record(_ error: DirectError, at endpoint: Endpoint) {
        attempts.removeAll { $0.endpoint == endpoint }
        race.failed(endpoint.address, error, now: .now)
        guard error.code != .localResourcesExhausted else { return }
        worker.shared.health.withLock { $0.failed(RouteKey(origin), at: endpoint, now: .now) }
    }

    private func won(_ success: TCPConnector.Success, at endpoint: Endpoint) {
        for slower in attempts.prefix(while: { $0.endpoint != endpoint }) {
            slower.abandon()
            record(slower.unfinished(.timedOut), at: slower.endpoint)
        }
        worker.shared.health.withLock { $0.succeeded(RouteKey(origin), at: endpoint, in: .now - success.started) }
        let info = ConnectionInfo(
            remote: endpoint, proxy: origin.proxy.map { _ in success.firstHop }, local: success.channel.localEndpoint,
            version: success.version, tls: success.tls,
            failedAttempts: race.failures)
        let timeline = ConnectTimeline(
            started: started, connected: success.connected, ready: success.tls == nil ? success.connected : .now)
        finish(.success(EstablishedChannel(channel: success.channel, info: info, timeline: timeline)))
    }

    private func finish(_ result: Result<EstablishedChannel, DirectError>) {
        let completion = completion
        abandon()
        completion?(result)
    }
}

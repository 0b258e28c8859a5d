import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct RaceSimulationTests {
    @Test func noTimingOfAttemptsUpsetsARace() { RaceSimulation.run(seeds: 0..<1500) }
}

/// Addresses that answer, fail or stay silent around a `HappyEyeballs`, on a clock whose timers may be late.
private struct RaceSimulation: Simulation {
    enum Event: CaseIterable {
        case firstWon, laterWon, allFailed, expired, expiredWithAddressesLeft, startedEarlyAfterFailure, overlapped
        case failedWhileStarting, timerWasLate, hadNoTime
    }

    private struct Attempt {
        let address: Route
        let end: Instant
        let succeeds: Bool
    }

    private static let failures = [
        DirectError(.connectFailed, "refused", phase: .connect), DirectError(.certificateExpired, "old", phase: .tls),
    ]

    private(set) var seen: Set<Event> = []
    private var random: SeededGenerator
    private let addresses: [Route]
    private let stagger: Interval
    private let deadline: Instant
    private var race: HappyEyeballs
    private var now = Instant.zero
    private var started: [Route] = []
    private var running: [Attempt] = []
    private var lastStart = Instant.zero
    private var hasFailureSinceStart = false
    private var sawBadCertificate = false
    private var isLost = false

    init(seed: Int) {
        random = SeededGenerator(seed: seed)
        addresses = (1...random.number(in: 1...6)).map { Route(to: .loopback(UInt8($0))) }
        stagger = .milliseconds(random.pick([0, 50, 250, 250]))
        let timeout = Interval.milliseconds(random.pick([0, 300, 1000, 10_000]))
        deadline = now + timeout
        race = HappyEyeballs(routes: addresses, delay: stagger, quicHeadStart: .zero, timeout: timeout, now: now)
    }

    mutating func run() throws {
        if deadline == now { seen.insert(.hadNoTime) }
        try advance()
        while !isLost {
            try check(now < deadline && !running.isEmpty, "a race that goes on has time and an attempt")
            try check(now < race.wakeTime && race.wakeTime <= deadline, "the timer is set between now and the deadline")
            try check(
                started.count == addresses.count || (!hasFailureSinceStart && race.wakeTime <= lastStart + stagger),
                "no address waits longer than it must")
            let timer = race.wakeTime + .milliseconds(random.pick([0, 0, 0, 400]))
            if let next = running.min(by: { $0.end < $1.end }), next.end <= timer {
                now = next.end
                guard !next.succeeds else {
                    seen.insert(next.address == addresses[0] ? .firstWon : .laterWon)
                    return
                }
                fail(next.address, random.pick(Self.failures))
            } else {
                if timer > race.wakeTime { seen.insert(.timerWasLate) }
                now = timer
            }
            try advance()
        }
        try check(race.next(now: .never) { _ in .connecting } == nil, "a lost race is over")
    }

    private mutating func advance() throws {
        while let action = race.next(now: now, progress: { _ in .connecting }) {
            try check(!isLost, "a race is lost only once")
            switch action {
            case .connect(let address):
                try start(address)
            case .abandon(let address):
                try check(now >= deadline && !running.isEmpty, "attempts expire only at the deadline")
                seen.insert(started.count < addresses.count ? .expiredWithAddressesLeft : .expired)
                fail(address, DirectError(.timedOut, "silent", phase: .connect))
            case .lost:
                try lose(.combining(race.failures.map(\.attempt)))
            }
        }
    }

    private mutating func start(_ address: Route) throws {
        try check(address == addresses.dropFirst(started.count).first, "each address is started once, in order")
        if !started.isEmpty {
            try check(now < deadline, "only the first address is started without time")
            try check(now >= lastStart + stagger || hasFailureSinceStart, "an attempt gets its head start")
            if now < lastStart + stagger { seen.insert(.startedEarlyAfterFailure) }
        }
        if !running.isEmpty { seen.insert(.overlapped) }
        started.append(address)
        (lastStart, hasFailureSinceStart) = (now, false)
        let end = random.oneIn(3) ? Instant.never : now + .milliseconds(50 * random.number(in: 0...12))
        running.append(Attempt(address: address, end: end, succeeds: random.oneIn(4)))
        guard random.oneIn(8) else { return }
        seen.insert(.failedWhileStarting)
        fail(address, Self.failures[0])
    }

    private mutating func fail(_ address: Route, _ error: DirectError) {
        running.removeAll { $0.address == address }
        hasFailureSinceStart = true
        if error.code == .certificateExpired { sawBadCertificate = true }
        race.failed(RouteFailure(address, .refused, error), now: now)
    }

    private mutating func lose(_ error: DirectError) throws {
        isLost = true
        let reported = error.attempts.map { Route(to: $0.endpoint) }
        try check(running.isEmpty, "no attempt outlives a lost race")
        try check(now >= deadline || started == addresses, "a race is lost only when addresses or time run out")
        try check(reported.count == started.count && Set(reported) == Set(started), "each attempt is reported once")
        try check((error.code == .certificateExpired) == sawBadCertificate, "the most telling failure gives the code")
        if now < deadline { seen.insert(.allFailed) }
    }
}

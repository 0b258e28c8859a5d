import DirectHTTP
import Testing

@Suite struct ExchangeSimulationTests {
    @Test func theRulesHoldInEveryOrderOfEvents() { ExchangeSimulation.run(seeds: 0..<5000) }
}

/// A server that sends the parts of a response in any order, and a clock. What is right is judged from the history.
private struct ExchangeSimulation: Simulation {
    enum Event: CaseIterable {
        case finished, outOfOrder, tooManyInterims, continued, sentAfterWaiting, bodyRefused, upgraded, answeredEarly
        case earlyAnswerStood, resendable, failed, silence, deadline
    }

    private(set) var seen: Set<Event> = []
    private var random: SeededGenerator
    private var state: ExchangeState
    private var limits = ResponseLimits()
    private let silence = Interval.seconds(8)
    private let continueTimeout = Interval.seconds(3)
    private let deadline: Instant
    private let expectsContinue: Bool
    private let isReused: Bool
    private var now = Instant.zero
    private var lastProgress = Instant.zero
    /// The accepted parts: i for interim, h for head, d for data, t for trailers and e for the end.
    private var parts = ""
    private var head: (status: Int, length: Int?, isUpgrade: Bool)?
    private var bodyCount = 0
    private var isBodyAllowed: Bool

    init(seed: Int) {
        random = SeededGenerator(seed: seed)
        deadline = random.oneIn(3) ? .zero + .seconds(random.number(in: 1...12)) : .never
        (expectsContinue, isReused) = (random.oneIn(2), random.oneIn(2))
        isBodyAllowed = !expectsContinue
        limits.interimResponses = 2
        state = ExchangeState(deadline: deadline, bodyDeadline: deadline, silenceTimeout: silence)
    }

    mutating func run() throws {
        state.enqueue()
        state.start(mayBeStale: isReused, continueTimeout: expectsContinue ? continueTimeout : nil, now: now)
        for _ in 0..<40 where state.phase != .ended {
            switch random.number(in: 0...11) {
            case 0: try interrupt()
            case 1...5: try passTime()
            default:
                if !parts.hasSuffix("e") { try receive(random.pick(Array(head == nil ? "iiihhhdte" : "ihdddtee"))) }
            }
            try check(state.maySendBody == isBodyAllowed, "a body waits for a 100, a success or its timeout")
        }
        state.end()
        for part in "ihdte" { try check((try? tell(part, status: 200)) == nil, "an ended exchange takes nothing") }
    }

    private mutating func tell(_ part: Character, status: Int, length: Int? = nil, flag: Bool = false) throws -> Bool {
        switch part {
        case "i": return try state.receiveInterim(status: status, limits: limits)
        case "h": return try state.receiveHead(status: status, bodyLength: length, isUpgrade: flag && status == 200)
        case "d": try state.receiveBody(count: 1)
        case "t": try state.receiveTrailers()
        default: return try state.receiveEnd(isUploading: flag)
        }
        return false
    }

    private mutating func receive(_ part: Character) throws {
        let status = random.pick(part == "i" ? [100, 103] : [200, 204, 302, 417])
        let (length, flag) = (random.pick([nil, 0, 2]), random.oneIn(3))
        let count = bodyCount + (part == "d" ? 1 : 0)
        let fitsLength = head?.length.map { part == "e" ? count == $0 : count <= $0 } ?? true
        let isValid = fitsLength && (parts + [part]).wholeMatch(of: /i{0,2}(hd*t?e?)?/) != nil
        let answer = try? tell(part, status: status, length: length, flag: flag)
        try check((answer != nil) == isValid, "\(part) after \(parts) is taken only if it is in order")
        guard let answer else { return end(part == "i" && head == nil ? .tooManyInterims : .outOfOrder) }
        (parts, bodyCount, lastProgress, state.lastProgress) = (parts + [part], count, now, now)
        if part == "h" { head = (status, length, flag && status == 200) }
        if part == "e" {
            try check(answer != (flag && head?.status ?? 0 < 300), "only an accepted upload outlasts its response")
            if answer { end(.finished) } else { seen.insert(.answeredEarly) }
        } else if part == "i" || part == "h" {
            let releases = !isBodyAllowed && [100, 200, 204].contains(status)
            try check(answer == releases, "a held body is released once")
            if !isBodyAllowed, status != 103 { seen.insert(releases ? .continued : .bodyRefused) }
            isBodyAllowed = isBodyAllowed || releases
        }
    }

    private mutating func passTime() throws {
        let next = state.nextCheck(now: now)
        try check((next == .never) == (head?.isUpgrade == true), "only a WebSocket has no timeouts")
        guard next != .never else { return end(.upgraded) }
        let bodyDue = isBodyAllowed || head != nil ? Instant.never : .zero + continueTimeout
        try check(next > now && next <= min(deadline, bodyDue, lastProgress + silence), "no timer is late")
        now = next
        let isExcused = random.oneIn(8)
        if isExcused || now >= bodyDue { lastProgress = now }
        let expected: ExchangeState.TimerAction =
            now >= deadline
            ? .deadlinePassed : now >= bodyDue ? .sendBody : now >= lastProgress + silence ? .silenceTimedOut : .wait
        try check(state.timerFired(isExcused: isExcused, now: now) == expected, "each timeout comes at its time")
        switch expected {
        case .wait: break
        case .sendBody:
            isBodyAllowed = true
            seen.insert(.sentAfterWaiting)
        case .deadlinePassed: end(.deadline)
        case .silenceTimedOut: end(.silence)
        }
    }

    private mutating func interrupt() throws {
        let refusal = ExchangeState.Interruption.reset(.unprocessed(connectionMadeProgress: true))
        let cause = random.pick([
            .ours, .reset(nil), refusal, .connectionLost, .quicLost, .connectionBroke(isShared: true),
            .connectionBroke(isShared: false),
        ])
        let hasSent = !parts.isEmpty || random.oneIn(2)
        let outcome = state.outcome(of: cause, hasSent: hasSent, hasReceived: !parts.isEmpty)
        try check((outcome == .success) == (parts.hasSuffix("e") && cause != .ours), "only a whole response stands")
        guard case .failure(let loss, let mayHaveBeenSeen) = outcome else { return end(.earlyAnswerStood) }
        let isUnseen = !hasSent || (cause == refusal && head == nil)
        try check(mayHaveBeenSeen != isUnseen, "a request that left may have been seen, unless the server denies it")
        var rule = ResendRule()
        if let loss, rule.decide(after: loss, isIdempotent: false, canReplayBody: true) != .giveUp {
            try check(isUnseen, "a POST is resent only if it was not processed")
        }
        try check(loss == nil || cause != .ours, "what we gave up is not resent")
        try check(loss == nil || head == nil || loss == .sharedConnectionBroke, "an answered request is not resent")
        if cause == .connectionLost, parts.isEmpty {
            try check((loss != nil) == (isReused || !hasSent), "a stale connection costs no request")
        }
        end(loss == nil ? .failed : .resendable)
    }

    private mutating func end(_ event: Event) {
        seen.insert(event)
        state.end()
    }
}

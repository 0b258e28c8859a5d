import Dice
import DirectHTTP
import Glibc
import Synchronization

/// Sends one job after another, in the ways that callers do, and judges each outcome.
struct Caller: Sendable {
    /// Numbers the requests of the whole run.
    static let started = Atomic(0)
    /// They fail the run only at its end, so that a long one still gives its other results.
    static let hung = Atomic(0)

    /// What a faulty network can cause. The relay changes no byte, so a malformed response is the client's doing.
    private static let excusable: Set<DirectError.Code> = [
        .timedOut, .nameNotResolved, .connectFailed, .handshakeFailed, .sendFailed, .receiveFailed, .emptyReply,
        .truncatedResponse, .http2ConnectionFailed, .http2StreamFailed, .http3ConnectionFailed, .http3StreamFailed,
    ]

    /// The visitors' event loops cannot wait for descriptors. If a request times out meanwhile, its error may name that.
    static func isExcusable(_ error: DirectError) -> Bool {
        excusable.contains(error.code)
            || (error.code == .localResourcesExhausted && error.attempts.contains { $0.error.code == .timedOut })
    }

    let client: DirectClient
    let setup: Setup
    var dice: Dice
    /// Whether the caller itself cancels, leaves and hurries now and then.
    var isFickle = true
    var expectsShutdown = false

    /// True if the response came whole.
    @discardableResult mutating func call() async -> Bool {
        let number = Self.started.add(1, ordering: .relaxed).newValue
        let isCleartext = client.configuration.options.protocols == .http1Only && dice.oneIn(3)
        let base = isCleartext ? setup.cleartextURL : setup.secureURL
        var job = try! Job(number: number, base: base, pattern: setup.pattern, dice: &dice)
        let cancels = isFickle && dice.oneIn(200)
        let hurries = isFickle && dice.oneIn(500)
        if hurries { job.request.options.totalTimeout = .microseconds(dice.size(bits: 13)) }
        do {
            let metrics = cancels ? try await performAndCancel(job) : try await perform(job)
            Ledger.record(job, .answered)
            if let metrics { Tally.count(verified: job.kind, metrics) } else { Tally.count(.abandoned) }
            return metrics != nil
        } catch is Job.Unavailable {
            Tally.count(.sickAnswer)
            Ledger.record(job, .unknown)
            return false
        } catch {
            guard let error = error as? DirectError else { job.wrong("an error of another type: \(error)") }
            switch error.code {
            case .timedOut where !hurries && error.advice?.contains("totalTimeout") == true:
                Self.hung.add(1, ordering: .relaxed)
                let pools = await client.snapshot().pools
                warn(
                    "a \(job.kind.rawValue) hung in \(error.phase): \(error) \(error.metrics as Any) \(error.metrics?.connection?.version as Any) \(pools)"
                )
            case .cancelled where cancels: Tally.count(.cancelled)
            case .timedOut where hurries: Tally.count(.deadlinePassed)
            case .clientShutDown where expectsShutdown: break
            case let code where !Self.isExcusable(error): job.wrong("the error \(code): \(error)")
            default:
                // Or an outage would be most of the run, since failing is quick.
                try? await Task.sleep(for: .milliseconds(dice.roll(1...30)))
            }
            Tally.count(error)
            Ledger.record(job, error.serverMayHaveSeenRequest ? .unknown : .unsent)
            return false
        }
    }

    private mutating func performAndCancel(_ job: Job) async throws -> RequestMetrics? {
        var other = self
        other.dice = dice.split()
        let task = Task { [other] in
            var other = other
            return try await other.perform(job)
        }
        if !dice.oneIn(8) { try? await Task.sleep(for: .microseconds(dice.size(bits: 13))) }
        task.cancel()
        return try await task.value
    }

    /// Nil if the body was left unread.
    private mutating func perform(_ job: Job) async throws -> RequestMetrics? {
        let isLarge = job.expectedBody.count > 16 << 10
        guard dice.oneIn(isLarge ? 2 : 8) else {
            let response = try await client.send(job.request)
            try job.check(response.head, response.metrics)
            job.check(response.body, at: 0)
            job.check(length: response.body.count)
            return response.metrics
        }
        let leavesAt = isFickle && isLarge && dice.oneIn(8) ? dice.roll(0...job.expectedBody.count) : .max
        let dawdles = isLarge && dice.oneIn(8)
        return try await client.stream(job.request) { head, body in
            try job.check(head, body.metrics)
            var offset = 0
            for try await chunk in body {
                job.check(chunk, at: offset)
                offset += chunk.count
                guard offset <= leavesAt else { return nil }
                if dawdles { try? await Task.sleep(for: .milliseconds(1)) }
            }
            job.check(length: offset)
            return body.metrics
        }
    }
}

/// What the client believes of each POST, to be held against the server's log. It is a file, so that memory stays flat.
enum Ledger {
    enum Belief: String {
        case answered, unsent, unknown
    }

    private static let descriptor = Atomic<Int32>(-1)

    static func open(at path: String) {
        descriptor.store(Glibc.open(path, O_WRONLY | O_CREAT | O_APPEND, 0o600), ordering: .relaxed)
    }

    static func record(_ job: Job, _ belief: Belief) {
        guard job.request.method == .post else { return }
        let line = "\(job.id) \(belief.rawValue)\n"
        guard write(descriptor.load(ordering: .relaxed), line, line.utf8.count) > 0 else { fail("the ledger is full") }
    }
}

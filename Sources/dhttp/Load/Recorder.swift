import DirectHTTP
import Synchronization

/// One loop's statistics. It is told the times.
///
/// Unchecked: only that loop touches it until the run is over, but for the atomics.
final class Recorder: @unchecked Sendable {
    struct Times {
        /// When the request's round was due. Without steps, that is `intended`.
        let turn: Int
        let intended: Int
        /// When the client was called. The request may still have waited for a connection.
        let called: Int
        var ended = 0

        var latency: Int { ended - intended }
    }

    /// By endpoint.
    private struct ByAddress {
        var tallies: [Tally]
        /// The last is for the addresses that have none of their own.
        var timelines: [Timeline]

        init(count: Int, keepsGaps: Bool) {
            tallies = Array(repeating: Tally(responseGaps: keepsGaps ? Histogram() : nil), count: count)
            timelines = Array(repeating: Timeline(), count: min(count, LoadReport.maxTimelines + 1))
        }

        func breakdown(of endpoints: some Sequence<Int>, names: [String]) -> LoadReport.Breakdown {
            var breakdown = LoadReport.Breakdown()
            for index in endpoints { breakdown.addresses[names[index]] = tallies[index].completed }
            for (index, timeline) in timelines.enumerated() where !timeline.slots.isEmpty {
                breakdown.timelines[index < LoadReport.maxTimelines ? names[index] : ""] = timeline
            }
            return breakdown
        }
    }

    /// For the progress line.
    let ended = Atomic(0)
    let failed = Atomic(0)
    let totalLatency = Atomic(0)
    let endedRounds = Atomic(0)

    private(set) var lastEnd = 0
    private(set) var firstFailure: Failure?

    private let run: LoadRun
    private let isClosedLoop: Bool
    private var all: ByAddress
    /// One for each of the run's `judgedNames`.
    private var judged: [ByAddress]
    /// By entry. Unused if there is only one.
    private var requests: [Int: Tally] = [:]
    private var phases = PhaseTimes()
    private var logLines: [UInt8] = []

    private static let otherRequests = -1

    init(for run: LoadRun) {
        self.run = run
        isClosedLoop = run.schedule == nil
        all = ByAddress(count: run.source.endpoints.count, keepsGaps: isClosedLoop)
        judged = Array(repeating: all, count: run.judgedNames.count)
    }

    func record(
        status: Int, _ verdict: ResponseCheck.Verdict, _ metrics: RequestMetrics, after hops: [RequestMetrics]?,
        of choice: RequestSource.Choice, _ times: Times
    ) {
        let queued = hops?.first?.exchange.queueTime ?? metrics.exchange.queueTime
        let started = min(times.called + queued.microseconds, times.ended)
        count(choice, isFailure: verdict != .success) { tally in
            tally.recordGap(times)
            tally.record(status: status, verdict)
            tally.record(latency: times.latency, serviceTime: times.ended - started, isSuccess: verdict == .success)
            if let hops { for hop in hops { tally.record(traffic: hop) } }
            tally.record(traffic: metrics)
            tally.sendingEnd = max(tally.sendingEnd, isClosedLoop ? times.ended : started)
        }
        phases.lag.record(started - times.intended)
        phases.record(metrics, after: hops, queued: started - times.called, serviceTime: times.ended - started)
        end(choice, times, as: verdict == .success ? .success : .wrongResponse)
        if run.log != nil { log(choice, times, started: started, status: status, outcome: verdict.rawValue, metrics) }
    }

    func record(_ thrown: any Error, after hops: [RequestMetrics], of choice: RequestSource.Choice, _ times: Times) {
        let error = thrown as? DirectError
        // One that never got a connection has spent all its time on trying to.
        let queued = (hops.first ?? error?.metrics).flatMap { $0.connection == nil ? nil : $0.queueTime.microseconds }
        let started = min(times.called + (queued ?? 0), times.ended)
        let isInterrupted = error?.code == .cancelled || thrown is CancellationError
        let kind = isInterrupted ? "interrupted" : error?.code.description ?? "other"
        if run.log != nil { log(choice, times, started: started, status: nil, outcome: kind, error?.metrics) }
        guard !isInterrupted else {
            lastEnd = times.ended
            return count(choice, isFailure: false) {
                $0.recordGap(times)
                $0.interrupted += 1
                if isClosedLoop { $0.sendingEnd = times.ended }
            }
        }
        // Without its advice, which is about the flags of a transfer.
        var text: String { error.map { $0.summary + "." } ?? Failure(thrown).message }
        firstFailure = firstFailure ?? Failure(exitCode: Failure(thrown).exitCode, text)
        // Leaving out a timeout would hide the slowest requests, and a quick refusal would flatter the rest.
        let isTimeout = error?.code == .timedOut
        count(choice, isFailure: true) { tally in
            tally.recordGap(times)
            tally.errors[kind, default: Tally.Errors(count: 0, example: text.shortened)].count += 1
            if isTimeout {
                tally.record(latency: times.latency, serviceTime: times.ended - started, isSuccess: false)
            } else {
                tally.errorLatency = tally.errorLatency ?? Histogram()
                tally.errorLatency?.record(times.latency)
            }
            for hop in hops + [error?.metrics].compactMap(\.self) { tally.record(traffic: hop) }
            if isClosedLoop { tally.sendingEnd = times.ended }
        }
        if isTimeout { phases.lag.record(started - times.intended) }
        end(choice, times, as: isTimeout ? .timeout : .error)
    }

    func record(unsent: Int, of choice: RequestSource.Choice, intended: Int) {
        count(choice, isFailure: false) { $0.unsent += unsent }
        plot(choice) { $0.record(unsent: unsent, at: intended) }
    }

    /// Says why a response that has been counted failed.
    func record(_ problem: Captures.Problem, of choice: RequestSource.Choice) {
        count(choice, isFailure: true) { $0.add(failedCaptures: [problem.text: 1]) }
    }

    func flushLog() {
        run.log?.write(logLines)
        logLines.removeAll(keepingCapacity: true)
    }

    /// It lacks the run.
    var report: LoadReport {
        let names = run.source.endpoints.map(\.description)
        let whole = all.breakdown(of: names.indices, names: names)
        var report = LoadReport(addresses: whole.addresses, phases: phases, timelines: whole.timelines)
        for (name, own) in zip(run.judgedNames, judged) {
            let endpoints = zip(run.source.entries, run.source.routes).flatMap { $0.name == name ? $1 : [] }
            report.add(own.breakdown(of: endpoints, names: names), of: name)
        }
        // A step that no round reached must still show.
        for entry in run.source.entries where !run.source.steps.isEmpty { report.requests[entry.name] = Tally() }
        for (entry, tally) in run.source.entries.count == 1 ? [0: report.total] : requests.mapValues(\.completed) {
            let suffix = run.source.entries.count > LoadReport.maxRequests ? " (failures only)" : ""
            let name = entry == Self.otherRequests ? LoadReport.otherRequests : run.source.entries[entry].name + suffix
            report.requests[name, default: Tally()].add(tally)
        }
        return report
    }

    /// In a long list, only failures are counted under their own request.
    @inline(__always) private func count(
        _ choice: RequestSource.Choice, isFailure: Bool, _ change: (inout Tally) -> Void
    ) {
        change(&all.tallies[choice.endpoint])
        let entryCount = run.source.entries.count
        guard entryCount > 1 else { return }
        if let index = run.judgedIndices[choice.entry] { change(&judged[index].tallies[choice.endpoint]) }
        let isNamed =
            entryCount <= LoadReport.maxRequests
            || (isFailure && (requests.count < LoadReport.maxRequests || requests.keys.contains(choice.entry)))
        change(&requests[isNamed ? choice.entry : Self.otherRequests, default: Tally()])
    }

    @inline(__always) private func plot(_ choice: RequestSource.Choice, _ change: (inout Timeline) -> Void) {
        let line = min(choice.endpoint, LoadReport.maxTimelines)
        change(&all.timelines[line])
        guard !judged.isEmpty, let index = run.judgedIndices[choice.entry] else { return }
        change(&judged[index].timelines[line])
    }

    private func end(_ choice: RequestSource.Choice, _ times: Times, as outcome: Timeline.Outcome) {
        let isSuccess = outcome == .success
        lastEnd = times.ended
        // A later step belongs to the rate that began its round, also when the schedule is over by then.
        plot(choice) { $0.record(outcome, at: isClosedLoop ? times.intended : times.turn, latency: times.latency) }
        run.watch?.record(choice, latency: times.latency, isSuccess: isSuccess)
        // This loop is the only writer, so a plain store will do.
        ended.store(ended.load(ordering: .relaxed) + 1, ordering: .relaxed)
        totalLatency.store(totalLatency.load(ordering: .relaxed) &+ times.latency, ordering: .relaxed)
        if !isSuccess { failed.store(failed.load(ordering: .relaxed) + 1, ordering: .relaxed) }
    }

    private func log(
        _ choice: RequestSource.Choice, _ times: Times, started: Int, status: Int?, outcome: String,
        _ metrics: RequestMetrics?
    ) {
        let cells = [
            (Double(times.intended) / 1e6).fixed(6), RequestLog.cell(run.source.entries[choice.entry].name),
            choice.row.map(String.init) ?? "", run.source.endpoints[choice.endpoint].description,
            status.map(String.init) ?? "",
            outcome, "\(times.latency)", "\(times.ended - started)", "\(metrics?.bodyBytesReceived ?? 0)",
        ]
        logLines += (cells.joined(separator: ",") + "\n").utf8
        if logLines.count > 32 << 10 { flushLog() }
    }
}

extension Tally {
    /// It is counted at the end, which spares most requests a dictionary's hashing.
    private static var usualStatus: Int { 200 }

    /// Of the requests that were timed, those with the usual status are the ones that have not been counted otherwise.
    fileprivate var completed: Tally {
        var tally = self
        let count = serviceTime.count - responses - (errors[DirectError.Code.timedOut.description]?.count ?? 0)
        if count > 0 { tally.statuses[Self.usualStatus] = count }
        return tally
    }

    fileprivate mutating func record(status: Int, _ verdict: ResponseCheck.Verdict) {
        if status != Self.usualStatus { statuses[status, default: 0] += 1 }
        if verdict == .wrongStatus { wrongStatuses[status, default: 0] += 1 }
        if verdict == .wrongBody || verdict == .failedCapture { wrongBodies += 1 }
    }

    /// It has to come before `sendingEnd` moves from the last end to this one.
    fileprivate mutating func recordGap(_ times: Recorder.Times) {
        let gap = times.ended - max(times.called, sendingEnd)
        responseGaps?.record(gap)
    }

    fileprivate mutating func record(latency: Int, serviceTime: Int, isSuccess: Bool) {
        if isSuccess { successLatency.record(latency) } else { otherLatency.record(latency) }
        self.serviceTime.record(serviceTime)
    }

    @inline(__always) fileprivate mutating func record(traffic metrics: RequestMetrics) {
        bytesSent += metrics.exchange.bytesSent
        bytesReceived += metrics.exchange.bytesReceived
        if !metrics.exchange.isConnectionReused { record(connectionOf: metrics) }
    }

    private mutating func record(connectionOf metrics: RequestMetrics) {
        guard let connection = metrics.connection else { return }
        connections[connection.version.description, default: 0] += 1
        if connection.tls?.isResumed == true { resumedConnections += 1 }
    }
}

extension PhaseTimes {
    fileprivate mutating func record(
        _ metrics: RequestMetrics, after hops: [RequestMetrics]?, queued: Int, serviceTime: Int
    ) {
        var rest = serviceTime - (metrics.exchange.isConnectionReused ? 0 : recordConnecting(metrics))
        if let hops, let last = hops.last {
            for hop in hops { _ = recordConnecting(hop) }
            let time = last.totalTime.microseconds - queued
            earlierHops.record(time)
            rest -= time + (metrics.resolveTime + metrics.queueTime).microseconds
        }
        guard let time = metrics.exchange.firstByteTime?.microseconds else { return }
        firstByte.record(time)
        body.record(rest - time)
    }

    /// Returns how long it took.
    private mutating func recordConnecting(_ metrics: RequestMetrics) -> Int {
        guard !metrics.isConnectionReused, let connection = metrics.connection else { return 0 }
        connect.record(metrics.connectTime.microseconds)
        if connection.tls != nil { tls.record(metrics.tlsTime.microseconds) }
        return (metrics.connectTime + metrics.tlsTime).microseconds
    }
}

import DirectHTTP
import DirectHTTPFoundation

extension LoadReport {
    /// The report of a run that has ended.
    init(of workers: [LoadWorker], _ shared: LoadRun, cpuTime: Int) {
        self.init()
        let (plan, source) = (shared.plan, shared.source)
        let (isClosedLoop, hasSteps) = (plan.stages.isEmpty, !source.steps.isEmpty)
        let first = source.entries[0].request
        for worker in workers { add(worker.recorder.report) }
        var run = Run(
            id: UUID().uuidString, machine: ProcessInfo.processInfo.hostName,
            target: "\(first.method.rawValue) \(first.url.description.prefix { $0 != "?" && $0 != "#" })",
            urlCount: source.entries.count, connections: plan.connections, streams: plan.arguments.streams,
            threads: plan.threads, stages: plan.stages, notes: source.notes)
        run.cpuTime = cpuTime
        run.cores = max(1, min(plan.threads, ProcessInfo.processInfo.activeProcessorCount))
        run.wasInterrupted = Signals.caught != nil
        run.scheduled = total.outcomes
        run.lateStarts = workers.reduce(0) { $0 + $1.arrivals.lateStarts }
        run.thresholds = shared.thresholds.isEmpty ? nil : shared.thresholds
        run.stoppedBy = shared.breach
        if hasSteps { run.rounds = Rounds(of: workers, shared, failed: total.failures) }

        // A schedule lasts until its last request's slot is over, or ten requests at ten a second would seem faster.
        let plannedEnd = min(
            plan.duration.map { shared.start + $0 } ?? .max, shared.end, run.wasInterrupted ? LoadClock.now : .max)
        let endsByCount = isClosedLoop && plan.requests != nil
        let lastRound = workers.map(\.lastRoundStart).max() ?? 0
        func settle(_ tally: Tally) -> Tally {
            let end =
                switch (isClosedLoop, hasSteps) {
                case (true, false): endsByCount ? min(tally.sendingEnd, plannedEnd) : plannedEnd
                case (true, true): endsByCount ? tally.sendingEnd : max(tally.sendingEnd, plannedEnd)
                case (false, false): max(tally.sendingEnd, plannedEnd)
                // Later steps trail the schedule by their pauses, which would dilute their rates.
                case (false, true): max(lastRound, plannedEnd)
                }
            var tally = tally
            tally.sendingEnd = max(shared.start, end)
            return tally
        }
        addresses = addresses.mapValues(settle)
        requests = requests.mapValues(settle)
        breakdowns = breakdowns?.mapValues {
            Breakdown(addresses: $0.addresses.mapValues(settle), timelines: $0.timelines)
        }
        run.startedAt = shared.start
        run.endedAt = workers.reduce(max(shared.start, total.sendingEnd)) { max($0, $1.recorder.lastEnd) }
        runs = [run]
    }
}

extension LoadReport.Rounds {
    fileprivate init(of workers: [LoadWorker], _ shared: LoadRun, failed: Int) {
        let source = shared.source
        self.init(
            steps: source.entries.map(\.name), completed: workers.reduce(0) { $0 + $1.completedRounds }, failed: failed)
        for (addressIndex, count) in workers.flatMap(\.scheduledRounds) {
            scheduled += count
            let endpoints = source.entries.indices.map { source.choice(of: $0, addressIndex: addressIndex).endpoint }
            for endpoint in Set(endpoints) { addresses[source.endpoints[endpoint].description, default: 0] += count }
        }
    }
}

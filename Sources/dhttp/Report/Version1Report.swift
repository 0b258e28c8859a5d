import DirectHTTP

/// Version 1 of the format, which is only read. It has no checks, no names and no stages, and its one timeline goes
/// by when requests ended.
struct Version1Report: Decodable {
    private struct Run: Decodable {
        let id, machine, target: String
        let urlCount, connections, streams, threads, startedAt, endedAt, scheduled, lateStarts, cpuTime, cores: Int
        let rate: Double?
        let wasInterrupted: Bool
    }

    private struct Address: Decodable {
        let statuses: [Int: Int]
        let errors: [String: Tally.Errors]
        let connections: [String: Int]
        let unsent, interrupted, bytesSent, bytesReceived, resumedConnections: Int
        let latency, serviceTime: Histogram
    }

    private struct Phases: Decodable {
        let lag, connect, tls, firstByte, body: Histogram
    }

    private struct Slots: Decodable {
        struct Slot: Decodable {
            let responses, failures: Int
            let latency: Histogram
        }

        let width, start: Int
        let slots: [Slot]
    }

    private let runs: [Run]
    private let addresses: [String: Address]
    private let phases: Phases
    private let timeline: Slots

    /// The caller has yet to look for its flaw.
    var migrated: LoadReport {
        var report = LoadReport(runs: runs.map(Self.migrate))
        report.phases = PhaseTimes(
            lag: phases.lag, connect: phases.connect, tls: phases.tls, firstByte: phases.firstByte, body: phases.body)
        report.addresses = addresses.mapValues { Self.migrate($0, sendingEnd: report.endedAt) }
        guard report.addresses.values.allSatisfy(\.isSound), let first = runs.first else { return report }
        let total = report.total
        let hasOneRequest = runs.allSatisfy { $0.urlCount == 1 && $0.target == first.target }
        let path = first.target.replacing(#/https?://[^/]*/#, with: "", maxReplacements: 1)
        report.requests[hasOneRequest ? path : LoadReport.otherRequests] = total
        // A slot does not say how many of its failures were responses, so the whole run's share is taken.
        let share = Double(total.wrongResponses) / Double(max(1, total.wrongResponses + total.errorCount))
        let slots = timeline.slots.map { slot in
            let wrong = Int(Double(slot.failures.clamped(to: 0...LoadReport.largestCount)) * share + 0.5)
            return Timeline.Slot(
                successes: slot.responses - min(max(0, slot.responses), wrong), failures: slot.failures,
                latency: slot.latency.coarse)
        }
        report.timelines[""] = Timeline(width: timeline.width, start: timeline.start, slots: slots)
        return report
    }

    private static func migrate(_ run: Run) -> LoadReport.Run {
        let stages = run.rate.map { rate in
            [
                Stage(
                    from: rate, to: rate,
                    duration: Int(max(1, min(1e15, Double(run.scheduled) * 1e6 / max(rate, 1e-9)))))
            ]
        }
        return LoadReport.Run(
            id: run.id, machine: run.machine, target: run.target, urlCount: run.urlCount, connections: run.connections,
            streams: run.streams, threads: run.threads, stages: stages ?? [], startedAt: run.startedAt,
            endedAt: run.endedAt,
            scheduled: run.scheduled, lateStarts: run.lateStarts, cpuTime: run.cpuTime, cores: run.cores,
            wasInterrupted: run.wasInterrupted)
    }

    private static func migrate(_ old: Address, sendingEnd: Int) -> Tally {
        let wrong = old.statuses.filter { $0.key >= 400 }
        let isAllSuccess = wrong.isEmpty && old.errors[DirectError.Code.timedOut.description] == nil
        return Tally(
            statuses: old.statuses, wrongStatuses: wrong, errors: old.errors, unsent: old.unsent,
            interrupted: old.interrupted,
            bytesSent: old.bytesSent, bytesReceived: old.bytesReceived, connections: old.connections,
            resumedConnections: old.resumedConnections, successLatency: isAllSuccess ? old.latency : Histogram(),
            otherLatency: isAllSuccess ? Histogram() : old.latency, serviceTime: old.serviceTime, sendingEnd: sendingEnd
        )
    }
}

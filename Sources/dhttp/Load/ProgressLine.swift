import Dispatch
import Synchronization

/// Shows how a run is going: in one line on a terminal, and elsewhere in a new line now and then.
struct ProgressLine {
    /// Writes on a queue of its own, so that a terminal that is paused cannot hold up the schedule.
    private final class Screen: Sendable {
        let queue = DispatchQueue(label: "dhttp.progress")
        let isBusy = Atomic(false)
    }

    private static let interval = Terminal.isInteractive ? 500_000 : 5_000_000

    private let shared: LoadRun
    private let screen = Screen()
    private var last = (time: LoadClock.now, ended: 0, latency: 0)

    init(_ shared: LoadRun) { self.shared = shared }

    mutating func update(at now: Int, from recorders: [Recorder]) {
        guard now - last.time >= Self.interval else { return }
        let ended = recorders.reduce(0) { $0 + $1.ended.load(ordering: .relaxed) }
        let failed = recorders.reduce(0) { $0 + $1.failed.load(ordering: .relaxed) }
        let latency = recorders.reduce(0) { $0 &+ $1.totalLatency.load(ordering: .relaxed) }
        defer { last = (now, ended, latency) }
        guard now > shared.start else { return show("warming up, \(Self.seconds(shared.start - now)) s left") }
        let plan = shared.plan
        let fresh = ended - last.ended
        let hasSteps = !shared.source.steps.isEmpty
        let done = hasSteps ? recorders.reduce(0) { $0 + $1.endedRounds.load(ordering: .relaxed) } : ended
        let parts = [
            Self.seconds(now - shared.start) + (plan.duration.map { " of " + Self.seconds($0) } ?? "") + " s",
            done.grouped + (plan.requests.map { " of " + $0.grouped } ?? "") + (hasSteps ? " rounds" : " done"),
            (Double(fresh) * 1e6 / Double(now - max(last.time, shared.start))).rateText
                + (hasSteps ? " requests/s" : "/s"),
            fresh == 0 ? nil : "mean " + ((latency &- last.latency) / fresh).timeText, "\(failed.grouped) failed",
            shared.schedule.map { "\(max(0, $0.firstNumber(after: now) - done).grouped) pending" },
        ]
        show(parts.compactMap(\.self).joined(separator: "  "))
    }

    func clear() { screen.queue.sync { if Terminal.isInteractive { Terminal.showStatus("") } } }

    private func show(_ line: String) {
        guard !screen.isBusy.exchange(true, ordering: .relaxed) else { return }
        screen.queue.async { [screen] in
            if Terminal.isInteractive { Terminal.showStatus(line) } else { Terminal.diagnose(line) }
            screen.isBusy.store(false, ordering: .relaxed)
        }
    }

    private static func seconds(_ time: Int) -> String { (Double(time) / 1e6).fixed(1) }
}

import DirectHTTP
import Synchronization

/// A one-line bar that appears once a transfer has taken a while.
final class ProgressBar: Sendable {
    private struct State {
        var started = ContinuousClock.now
        var nextDraw = ContinuousClock.now + .milliseconds(500)
        var latest: ClientEvent.Progress?
        var isUpload = false
        var isVisible = false
    }

    private let state = Mutex(State())

    func update(_ progress: ClientEvent.Progress, isUpload: Bool) {
        let now = ContinuousClock.now
        let line: String? = state.withLock { state in
            if state.latest != nil, state.isUpload != isUpload { state.started = now }
            state.latest = progress
            state.isUpload = isUpload
            guard now >= state.nextDraw else { return nil }
            state.nextDraw = now + .milliseconds(100)
            state.isVisible = true
            return Self.line(for: state)
        }
        if let line { Terminal.showStatus(line) }
    }

    func finish() {
        if let line = state.withLock({ $0.isVisible ? Self.line(for: $0) : nil }) { Terminal.diagnose(line) }
    }

    private static func line(for state: State) -> String {
        let done = state.latest?.completed ?? 0
        let rate = Double(done) / max(0.001, (.now - state.started).seconds)
        let figures = "\(done.bytesText.rightAligned(to: 10)) \(Int(rate).bytesText.rightAligned(to: 10))/s"
        let label = state.isUpload ? "up  " : "down"
        guard let total = state.latest?.total, total > 0 else { return "\(label) \(figures)" }
        let share = min(1, Double(done) / Double(total))
        let tail =
            "\(String(Int(share * 100)).rightAligned(to: 3))% \(figures) \((Double(max(0, total - done)) / max(1, rate)).fixed(0).rightAligned(to: 4)) s left"
        let width = max(0, Terminal.width - tail.count - 9)
        return "\(label) [\(String(repeating: "#", count: Int(share * Double(width))).padded(to: width))] \(tail)"
    }
}

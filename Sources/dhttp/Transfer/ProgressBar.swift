import DirectHTTP
import Synchronization

/// A one-line bar over all transfers that are under way, which appears once they have taken a while.
final class ProgressBar: Sendable {
    private struct State {
        var started: ContinuousClock.Instant?
        var nextDraw = ContinuousClock.now
        /// By the transfer's number.
        var running: [Int: ClientEvent.Progress] = [:]
        var ended = (count: 0, bytes: 0)
        var isUpload = false
        var isVisible = false
    }

    private let state = Mutex(State())

    func update(_ number: Int, to progress: ClientEvent.Progress, isUpload: Bool) {
        let now = ContinuousClock.now
        let line: String? = state.withLock { state in
            if state.started == nil { state.nextDraw = now + .milliseconds(500) }
            if state.started == nil || (state.isUpload != isUpload && state.running.count == 1) { state.started = now }
            state.running[number] = progress
            state.isUpload = isUpload
            guard now >= state.nextDraw else { return nil }
            state.nextDraw = now + .milliseconds(100)
            state.isVisible = true
            return Self.line(for: state)
        }
        if let line { Terminal.showStatus(line) }
    }

    /// Without `keepsLine`, its bytes go on counting in the bar of the others.
    func endTransfer(_ number: Int, keepsLine: Bool) {
        guard !keepsLine else { return finish() }
        let isVisible = state.withLock { state in
            state.ended.count += 1
            state.ended.bytes += state.running.removeValue(forKey: number)?.completed ?? 0
            return state.isVisible
        }
        if isVisible { Terminal.showStatus("") }
    }

    func finish() {
        let last = state.withLock { exchange(&$0, with: State()) }
        if last.isVisible { Terminal.diagnose(Self.line(for: last)) }
    }

    private static func line(for state: State) -> String {
        let done = state.running.values.reduce(state.ended.bytes) { $0 + $1.completed }
        let totals = state.running.values.compactMap(\.total)
        let total =
            totals.count == state.running.count ? totals.reduce(Double(state.ended.bytes)) { $0 + Double($1) } : nil
        let rate = Double(done) / max(0.001, (.now - (state.started ?? .now)).seconds)
        let figures = "\(done.bytesText.rightAligned(to: 10)) \(Int(rate).bytesText.rightAligned(to: 10))/s"
        let count = state.ended.count + state.running.count
        let label = count > 1 ? "\(state.ended.count)/\(count)" : state.isUpload ? "up  " : "down"
        guard let total, total > 0 else { return "\(label) \(figures)" }
        let share = min(1, Double(done) / total)
        let tail =
            "\(String(Int(share * 100)).rightAligned(to: 3))% \(figures) \((max(0, total - Double(done)) / max(1, rate)).fixed(0).rightAligned(to: 4)) s left"
        let width = max(0, Terminal.width - tail.count - label.count - 5)
        return "\(label) [\(String(repeating: "#", count: Int(share * Double(width))).padded(to: width))] \(tail)"
    }
}

/// A stretch of a schedule over which the rate, in requests a second, changes evenly.
struct Stage: Codable, Sendable, Equatable {
    let from: Double
    let to: Double
    /// In microseconds.
    let duration: Int

    var count: Double { (from + to) / 2 * Double(duration) / 1e6 }

    /// When `count` requests have become due, from its start.
    func time(ofCount count: Double) -> Double {
        guard from != to, count > 0 else { return count * 1e6 / max(from, .leastNormalMagnitude) }
        let reached = max(0, from * from + 2 * (to - from) * count * 1e6 / Double(duration)).squareRoot()
        return 2e6 * count / (from + reached)
    }
}

extension [Stage] {
    var duration: Int { reduce(0) { $0 + $1.duration } }

    /// How many requests are due in that time from their start.
    func count(upTo time: Int) -> Double {
        var rest = time
        return reduce(0) { sum, stage in
            let part = Swift.min(rest, stage.duration)
            rest -= part
            let reached = stage.from + (stage.to - stage.from) * Double(part) / Double(stage.duration)
            return sum + Stage(from: stage.from, to: reached, duration: part).count
        }
    }

    /// Zero outside them.
    func rate(at time: Int) -> Double {
        var time = time
        for stage in self where time >= 0 {
            if time < stage.duration {
                return stage.from + (stage.to - stage.from) * Double(time) / Double(stage.duration)
            }
            time -= stage.duration
        }
        return 0
    }
}

extension LoadReport {
    /// The requests of a timeline that were meant to start at about one asked rate.
    struct Level {
        var slot: Timeline.Slot
        var times: Range<Int>
        /// Of all addresses together.
        var rate: Double
    }

    var rateVaries: Bool { runs.contains { Set($0.stages.flatMap { [$0.from, $0.to] }).count > 1 } }

    /// Whether all runs had a schedule, and one asked for more at some time than at its start.
    var rateRises: Bool {
        runs.allSatisfy { !$0.stages.isEmpty }
            && runs.contains { run in run.stages.contains { max($0.from, $0.to) > run.stages[0].from } }
    }

    /// Completed rounds a second. Nil without steps.
    var roundRate: Double? { rounds.map { Double($0.completed) * 1e6 / Double(max(1, sendingEnd - startedAt)) } }

    /// Over the time in which the tally's requests were being sent, so that another's timeouts do not dilute it.
    func rate(of count: KeyPath<Tally, Int>, in tally: Tally) -> Double {
        Double(tally[keyPath: count]) * 1e6 / Double(max(1, tally.sendingEnd - startedAt))
    }

    /// On a schedule, an address that falls behind goes on sending for longer than the others.
    func totalRate(of count: KeyPath<Tally, Int>) -> Double {
        (isOpenLoop ? addresses.sorted { $0.key < $1.key }.map(\.value) : [total]).reduce(0) {
            $0 + rate(of: count, in: $1)
        }
    }

    /// The rate that the schedules asked for at a point in time. Nil if any run had none.
    func askedRate(at time: Int) -> Double? {
        runs.contains { $0.stages.isEmpty } ? nil : runs.reduce(0) { $0 + $1.stages.rate(at: time - $1.startedAt) }
    }

    /// The mean of that, over as much of the schedules as was run.
    var meanAskedRate: Double {
        runs.reduce(0) { sum, run in
            let time = max(1, min(run.stages.duration, sendingEnd - run.startedAt))
            return sum + run.stages.count(upTo: time) * 1e6 / Double(time)
        }
    }

    /// Its part of the asked rate.
    func share(ofAddress address: String) -> Double {
        let rounds = rounds
        let own = rounds.map { $0.addresses[address] ?? 0 } ?? addresses[address]?.outcomes ?? 0
        return Double(own) / Double(max(1, rounds?.scheduled ?? scheduled))
    }

    /// In order, those whose rate is the highest so far. After a peak, a backlog would be held against lower rates.
    /// A stage with an even rate is one level.
    func levels(of timeline: Timeline) -> [Level] {
        let start = startedAt
        let end = min(sendingEnd, runs.map { $0.startedAt + $0.stages.duration }.max() ?? 0)
        let count = timeline.slots.reduce(0) { $0 + $1.count }
        guard start < end, count > 0 else { return [] }
        var levels: [Level] = []
        var peak = 0.0
        for (slot, times) in timeline.spans(within: start..<end, least: (end - start) / count * 10) where slot.count > 0
        {
            // By its end, so that a span which a higher stage begins in cannot spoil the lower.
            guard let rate = askedRate(at: times.upperBound - 1), rate >= peak, rate > 0 else { continue }
            var level = Level(slot: slot, times: times, rate: rate)
            if rate == peak, let last = levels.last, last.times.upperBound == times.lowerBound {
                level.slot.add(levels.removeLast().slot)
                level.times = last.times.lowerBound..<times.upperBound
            }
            level.rate = askedRate(at: level.times.middle) ?? rate
            levels.append(level)
            peak = rate
        }
        return levels
    }
}

extension Range<Int> {
    var middle: Int { lowerBound + count / 2 }
}

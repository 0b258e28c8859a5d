/// What became of the requests that were meant to start when, in slots that widen as a run goes on, so that their number is bounded.
///
/// Slots are aligned to the Unix epoch and their width only doubles, so those of different machines add up exactly.
struct Timeline: Codable, Sendable, Equatable {
    enum Outcome {
        case success
        case wrongResponse
        case timeout
        case error
    }

    struct Slot: Codable, Sendable, Equatable {
        var successes = 0
        var failures = 0
        /// Of responses and timeouts.
        var latency = CoarseHistogram()
        /// Of the other errors.
        var errorLatency: CoarseHistogram?
        /// They are among the failures.
        var unsent: Int?

        var count: Int { successes + failures }

        mutating func add(_ other: Slot) {
            successes += other.successes
            failures += other.failures
            latency.add(other.latency)
            if var sum = other.errorLatency {
                sum.add(errorLatency ?? CoarseHistogram())
                errorLatency = sum
            }
            if let count = other.unsent { unsent = count + (unsent ?? 0) }
        }
    }

    static let maxSlots = 160
    private static let narrowest = 125_000

    var width = narrowest
    /// When the first slot begins.
    var start = 0
    var slots: [Slot] = []

    var end: Int { start + width * slots.count }

    var isSound: Bool {
        (Self.narrowest...LoadReport.latestTime).contains(width) && width.isMultiple(of: Self.narrowest)
            && (width / Self.narrowest).nonzeroBitCount == 1 && (0...LoadReport.latestTime).contains(start)
            && start.isMultiple(of: width) && slots.count <= Self.maxSlots && end - width <= LoadReport.latestTime
            && slots.allSatisfy { [$0.successes, $0.failures, $0.latency.count].allSatisfy(LoadReport.isCount) }
            && slots.allSatisfy {
                [$0.unsent ?? 0, $0.errorLatency?.count ?? 0].allSatisfy((0...$0.failures).contains)
            }
            && LoadReport.isCount(slots.reduce(0) { $0 + max($1.count, $1.latency.count) })
    }

    mutating func record(_ outcome: Outcome, at time: Int, latency: Int) {
        let index = slot(at: time)
        if outcome == .success { slots[index].successes += 1 } else { slots[index].failures += 1 }
        guard outcome == .error else { return slots[index].latency.record(latency) }
        if slots[index].errorLatency == nil { slots[index].errorLatency = CoarseHistogram() }
        slots[index].errorLatency?.record(latency)
    }

    mutating func record(unsent: Int, at time: Int) {
        let index = slot(at: time)
        slots[index].add(Slot(failures: unsent, unsent: unsent))
    }

    /// The slots within `times`, joined until each is `least` wide. A sliver at either end joins its neighbour, since
    /// its rate would be noise.
    func spans(within times: Range<Int>, least: Int = 0) -> [(slot: Slot, times: Range<Int>)] {
        let least = max(least, width / 2)
        var spans: [(slot: Slot, times: Range<Int>)] = []
        for (index, slot) in slots.enumerated() {
            let own = (start + index * width..<start + (index + 1) * width).clamped(to: times)
            guard !own.isEmpty else { continue }
            if let last = spans.last, last.times.count < least || own.count < width / 2 {
                spans[spans.count - 1].slot.add(slot)
                spans[spans.count - 1].times = last.times.lowerBound..<own.upperBound
            } else {
                spans.append((slot, own))
            }
        }
        return spans
    }

    /// The sum of the slots that have a part in `times`.
    func slot(over times: Range<Int>) -> Slot {
        let first = max(0, times.lowerBound - start) / width
        let count = (max(0, times.upperBound - start) + width - 1) / width
        return slots.prefix(count).dropFirst(first).reduce(into: Slot()) { $0.add($1) }
    }

    mutating func add(_ other: Timeline) {
        while width < other.width { widen() }
        for (position, added) in other.slots.enumerated() {
            let index = slot(at: other.start + position * other.width)
            slots[index].add(added)
        }
    }

    private mutating func slot(at time: Int) -> Int {
        if time < start || time >= end { extend(to: time) }
        return (time - start) / width
    }

    private mutating func extend(to time: Int) {
        if slots.isEmpty { (start, slots) = (time - time % width, [Slot()]) }
        while max(time, end - 1) / width - min(time, start) / width >= Self.maxSlots { widen() }
        let earlier = max(0, start / width - time / width)
        slots.insert(contentsOf: repeatElement(Slot(), count: earlier), at: 0)
        start -= earlier * width
        while end <= time { slots.append(Slot()) }
    }

    private mutating func widen() {
        let offset = start / width % 2
        var wider = [Slot](repeating: Slot(), count: slots.isEmpty ? 0 : (slots.count + offset + 1) / 2)
        for index in slots.indices { wider[(index + offset) / 2].add(slots[index]) }
        start = start - offset * width
        width = width * 2
        slots = wider
    }
}

/// What ended when, in slots that widen as a run goes on, so that their number is bounded.
///
/// Slots are aligned to the Unix epoch and their width only doubles, so those of different machines add up exactly.
struct Timeline: Codable, Sendable, Equatable {
    struct Slot: Codable, Sendable, Equatable {
        var responses = 0
        /// Errors, and statuses from 400.
        var failures = 0
        var latency = Histogram()

        mutating func add(_ other: Slot) {
            responses += other.responses
            failures += other.failures
            latency.add(other.latency)
        }
    }

    static let maxSlots = 160
    private static let narrowest = 125_000

    private(set) var width = narrowest
    /// When the first slot begins.
    private(set) var start = 0
    private(set) var slots: [Slot] = []

    var end: Int { start + width * slots.count }

    var isSound: Bool {
        (Self.narrowest...LoadReport.latestTime).contains(width) && width.isMultiple(of: Self.narrowest)
            && (width / Self.narrowest).nonzeroBitCount == 1 && (0...LoadReport.latestTime).contains(start)
            && start.isMultiple(of: width) && slots.count <= Self.maxSlots && end - width <= LoadReport.latestTime
            && slots.allSatisfy { [$0.responses, $0.failures, $0.latency.count].allSatisfy(LoadReport.isCount) }
    }

    mutating func record(at time: Int, isResponse: Bool, isFailure: Bool, latency: Int?) {
        let index = slot(at: time)
        if isResponse { slots[index].responses += 1 }
        if isFailure { slots[index].failures += 1 }
        if let latency { slots[index].latency.record(latency) }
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

import Foundation
import Testing

@testable import dhttp

extension Histogram {
    init(of values: some Sequence<Int>) {
        self.init()
        for value in values { record(value) }
    }
}

/// Times from a microsecond to about a minute, evenly over the orders of magnitude.
func scatteredTimes(_ count: Int, seed: Int) -> [Int] {
    var generator = SeededGenerator(seed: seed)
    return (0..<count).map { _ in Int(exp2(Double.random(in: 0..<26, using: &generator))) }
}

@Suite(.takesTurns) struct HistogramTests {
    @Test(arguments: 1...3) func percentilesAreNeverLowAndUnderOnePercentHigh(seed: Int) {
        let values = scatteredTimes(10_000, seed: seed).sorted()
        let histogram = Histogram(of: values)
        for rank in [1, 100, 2500, 5000, 9000, 9900, 9990, 9999, 10_000] {
            let exact = values[rank - 1]
            #expect((exact...exact + exact / 128).contains(histogram.percentile(Double(rank) / 100)))
        }
        #expect(histogram.min == values.first)
        #expect(histogram.max == values.last)
        #expect(histogram.mean == values.reduce(0, +) / values.count)
    }

    @Test func oneSlowRequestInAThousandShowsOnlyAboveItsPercentile() {
        let histogram = Histogram(of: Array(repeating: 100, count: 999) + [5_000_000])
        #expect(histogram.percentile(99.9) == 100)
        #expect(histogram.percentile(99.99) == 5_000_000)
    }

    @Test func extremeValuesAreClampedAndNotLost() {
        let histogram = Histogram(of: [.min, -1, .max])
        #expect(histogram.buckets.map(\.count) == [2, 1])
        #expect(histogram.min == 0)
        #expect(histogram.percentile(100) == Histogram.largestValue)
        #expect(Histogram().figures.allSatisfy { $1 == 0 })
    }

    @Test func addingEqualsRecordingEverythingInOne() throws {
        let parts = [scatteredTimes(500, seed: 1), [], [3], scatteredTimes(500, seed: 2)]
        let sum = try parts.reduce(into: Histogram()) {
            $0.add(try JSONDecoder().decode(Histogram.self, from: JSONEncoder().encode(Histogram(of: $1))))
        }
        #expect(sum == Histogram(of: parts.joined()))
    }

    @Test(arguments: 1...4) func timelinesOfAnySpanAddUpExactlyInABoundedNumberOfSlots(seed: Int) {
        var generator = SeededGenerator(seed: seed)
        var (whole, parts) = (Timeline(), [Timeline]())
        for span in [1_000_000, 70_000_000, 3_600_000_000].shuffled(using: &generator) {
            var part = Timeline()
            let start = 1_800_000_000_000_000 + Int.random(in: 0..<100_000_000, using: &generator)
            for latency in 0..<200 {
                let time = start + Int.random(in: 0..<span, using: &generator)
                part.record(.success, at: time, latency: latency)
                whole.record(.success, at: time, latency: latency)
            }
            parts.append(part)
        }
        #expect(parts.reduce(into: Timeline()) { $0.add($1) } == whole)
        #expect(whole.isSound)
        #expect((Timeline.maxSlots / 2...Timeline.maxSlots).contains(whole.slots.count))
        #expect(whole.slots.map(\.successes).reduce(0, +) == 600)
    }
}

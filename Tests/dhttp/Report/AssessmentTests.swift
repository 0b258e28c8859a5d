import Testing

@testable import dhttp

@Suite(.takesTurns) struct AssessmentTests {
    private static let second = 1_000_000

    private func verdict(_ threshold: Threshold, on report: LoadReport) -> Assessment.Verdict {
        Assessment(of: report, by: [threshold]).verdicts[0]
    }

    /// Two addresses share a schedule. `latency` is told the address and the time, and gives nil for a failure.
    private func run(_ stage: Stage, latency: (String, Int) -> Int?) -> LoadReport {
        var report = LoadReport(id: "", latencies: [:], startedAt: 0)
        report.runs[0].stages = [stage]
        let schedule = Schedule(stages: [stage], start: 0, count: Int(stage.count), warmUp: 0, grace: 0)
        report.runs[0].scheduled = schedule.numbers.count
        for number in schedule.numbers {
            let (address, time) = (["a", "b"][number % 2], schedule.time(of: number))
            let taken = latency(address, time)
            report.addresses[address, default: Tally(sendingEnd: stage.duration)].statuses[200, default: 0] += 1
            report.timelines[address, default: Timeline()].record(
                taken == nil ? .error : .success, at: time, latency: taken ?? 0)
        }
        return report
    }

    @Test func thresholdsAreInclusiveAndNeverPassOnNoData() {
        let report = LoadReport(id: "", latencies: ["a": Array(1...100)])
        for threshold in [Threshold.latency(percent: 95, limit: 95), .errorRate(0), .rate(10)] {
            #expect(verdict(threshold, on: report).isMet)
            #expect(!verdict(threshold, on: LoadReport(id: "", latencies: [:])).isMet)
        }
        #expect(!verdict(.latency(percent: 95, limit: 94), on: report).isMet)
        #expect(!verdict(.rate(10.1), on: report).isMet)
    }

    @Test func aSlowAddressWithFewSamplesBreaksAThreshold() {
        let report = LoadReport(id: "", latencies: ["quick": Array(repeating: 500, count: 17_000), "slow": [300_000]])
        #expect(verdict(.latency(percent: 99, limit: 100_000), on: report).addresses == ["slow"])
    }

    @Test func quickRefusalsDoNotFlatterSlowSuccesses() {
        var report = LoadReport(id: "", latencies: ["a": [300_000, 300_000]])
        report.addresses["a"]?.add(
            Tally(
                statuses: [503: 98], wrongStatuses: [503: 98],
                otherLatency: Histogram(of: Array(repeating: 7000, count: 98))))
        #expect(report.tables.overview.prefix(2).map(\.value) == ["0.200/s", "p50 300 ms, p99 300 ms"])
        #expect(!verdict(.latency(percent: 50, limit: 100_000), on: report).isMet)
    }

    @Test func aRampSaysWhereEachAddressBroke() {
        let report = run(Stage(from: 0, to: 200, duration: 10 * Self.second)) { address, time in
            address == "a" ? (time < 4 * Self.second ? 1000 : 200_000) : (time < 8 * Self.second ? 1000 : nil)
        }
        let points = Assessment(of: report, by: [.latency(percent: 99, limit: 100_000), .errorRate(0.01)])
            .breakingPoints
        #expect(points.map(\.address) == ["a", "b"])
        #expect(points.map(\.totalRate) == [81.25, 161.25])
        #expect(points.map(\.addressRate) == [40.625, 80.625])
    }

    @Test func anEvenRateIsDrawnFlat() throws {
        let page = run(Stage(from: 20, to: 20, duration: 10 * Self.second)) { _, _ in 1000 }.page
        let line = try #require(page.firstMatch(of: /class='line a' d='M(.*?)h0'/)?.1)
        let heights = line.split(separator: "L").map { $0.split(separator: " ")[1] }
        #expect(heights.count >= 20)
        #expect(Set(heights).count == 1)
    }

    @Test func aComparisonFindsARegressionThatTheWholeHides() throws {
        let quick = Array(repeating: 5000, count: 200_000)
        let before = LoadReport(id: "", latencies: ["a": quick, "b": Array(repeating: 5000, count: 1000)])
        let after = LoadReport(id: "", latencies: ["a": quick, "b": Array(repeating: 9000, count: 1000)])
        let worse = Comparison(before: before, after: after, tolerance: 0.1).rows.filter(\.isRegression)
        #expect(worse.map { "\($0.subject) \($0.figure)" } == ["b p50", "b p99"])
        try Comparison(before: before, after: after, tolerance: 0.9).check()
        try Comparison(before: after, after: before, tolerance: 0).check()
    }

    @Test func theCommandGatesAComparison() async throws {
        let scratch = try Scratch()
        let files = try [100, 80].map {
            try scratch.write("\($0)", LoadReport(id: "", latencies: ["a": Array(0..<$0)]).json)
        }
        let result = try await Program.dhttp.run(["report", "--compare", "--max-regression", "10%"] + files)
        #expect(result.status == 99)
        #expect(result.text.contains(/successes\/s +10.0 +8.0 +-20% +WORSE/))
    }

    @Test func tablesFitEightyColumns() {
        let long = String(repeating: "x", count: 200)
        let text = LoadReport(
            id: "", latencies: ["[2001:db8:1111:2222:3333:4444:5555:6666]:8443": [1], long: [9_000_000]], text: long
        ).tables.text
        #expect(text.split(separator: "\n").allSatisfy { $0.count <= Terminal.outputWidth })
    }
}

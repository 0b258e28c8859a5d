import Testing

@testable import dhttp

/// A server that takes one request at a time, on a simulated clock.
private struct SimulatedServer {
    let capacity: Double
    /// It refuses a request that would wait longer.
    var longestWait = Int.max
    var freeze = 0..<0
    var failsEvery = Int.max
    var refusal = (outcome: Timeline.Outcome.wrongResponse, latency: 100)
    var free = 0
    var count = 0

    /// Nil for a refusal.
    mutating func latency(at time: Int) -> Int? {
        count += 1
        let start = max(time, free, freeze.contains(time) ? freeze.upperBound : 0)
        guard start - time <= longestWait, !count.isMultiple(of: failsEvery) else { return nil }
        free = start + Int(1e6 / capacity)
        return free - time + 2000
    }
}

@Suite(.takesTurns) struct CapacityTests {
    private static let second = 1_000_000
    private let p99 = Threshold.latency(percent: 99, limit: 250_000)

    /// The addresses are `0`, `1` and so on. The start is not that of a slot.
    private func run(_ stages: [Stage], on servers: SimulatedServer...) -> LoadReport {
        var servers = servers
        var report = LoadReport(id: "", latencies: [:], startedAt: 70_000)
        report.runs[0].stages = stages
        let (start, end) = (report.startedAt, report.startedAt + stages.duration)
        report.runs[0].endedAt = end
        let schedule = Schedule(stages: stages, start: 0, count: Int(stages.count(upTo: .max)), warmUp: 0, grace: 0)
        for number in schedule.numbers {
            let (address, time) = (number % servers.count, schedule.time(of: number))
            let taken = servers[address].latency(at: time)
            report.addresses["\(address)", default: Tally(sendingEnd: end)].statuses[200, default: 0] += 1
            report.timelines["\(address)", default: Timeline()].record(
                taken == nil ? servers[address].refusal.outcome : .success, at: start + time,
                latency: taken ?? servers[address].refusal.latency)
        }
        report.runs[0].scheduled = schedule.numbers.count
        return report
    }

    private func ramp(to rate: Double, seconds: Int = 20) -> [Stage] {
        [Stage(from: 0, to: rate, duration: seconds * Self.second)]
    }

    private func capacity(of report: LoadReport) throws -> Capacity { try #require(Capacity(of: report, by: [p99])) }

    @Test(arguments: [(20.0, 60), (200, 10), (200, 60), (1000, 10)], [Int.max, 20_000])
    func aSetCapacityIsFoundWithinATwentieth(set: (capacity: Double, seconds: Int), longestWait: Int) throws {
        let report = run(
            ramp(to: set.capacity * 2.5, seconds: set.seconds),
            on: SimulatedServer(capacity: set.capacity, longestWait: longestWait))
        let answer = try capacity(of: report).all
        #expect(abs(try #require(answer.rate) / set.capacity - 1) < 0.05)
        #expect(answer.limitedBy == (longestWait == .max ? p99.demand : "error rate at most 1.00%"))
    }

    @Test func theWeakestAddressSetsTheCapacityOfAll() throws {
        let report = run(
            ramp(to: 900), on: SimulatedServer(capacity: 200), SimulatedServer(capacity: 100),
            SimulatedServer(capacity: 1000))
        let capacity = try capacity(of: report)
        #expect(capacity.addresses.mapValues { (($0.rate ?? 0) / 10).rounded() } == ["0": 20, "1": 10, "2": 30])
        #expect(capacity.addresses["2"]?.text.hasPrefix("at least") == true)
        #expect(((capacity.all.rate ?? 0) / 10).rounded() == 30)
        #expect(capacity.all.address == "1")
        let assessment = Assessment(of: report, by: [p99])
        let lines = ReportTables(assessment).text.split(separator: "\n")
        #expect(lines[1].hasPrefix("Capacity: "))
        #expect(lines.allSatisfy { $0.count <= 80 })
        let page = ReportPage(assessment).html
        for part in ["p99 by address against the asked rate", ">p99 at most 250 ms</text>", "asked for</span>"] {
            #expect(page.contains(part))
        }
    }

    @Test func aStageCountsOnlyIfAllOfItHeld() throws {
        let stages = [100.0, 200, 210, 300].map { Stage(from: $0, to: $0, duration: 20 * Self.second) }
        #expect(try capacity(of: run(stages, on: SimulatedServer(capacity: 205))).all.rate == 200)
    }

    @Test func neitherAHiccupNorTheWayDownLowersIt() throws {
        let stages = ramp(to: 1000) + [Stage(from: 1000, to: 0, duration: 5 * Self.second)]
        let report = run(stages, on: SimulatedServer(capacity: 500, freeze: 2 * Self.second..<3 * Self.second))
        #expect(abs(try #require(capacity(of: report).all.rate) - 500) < 25)
    }

    @Test func aServerThatAlwaysFailsTooOftenHasNone() throws {
        let stages = [Stage(from: 200, to: 400, duration: 10 * Self.second)]
        let capacity = try capacity(of: run(stages, on: SimulatedServer(capacity: 1000, failsEvery: 5)))
        #expect(capacity.headline == "Capacity: none. From the lowest rate on, error rate at most 1.00% broke at 0.")
    }

    @Test func anErrorRateForOneRequestLeavesTheUsualOneForAll() throws {
        var report = run(ramp(to: 400), on: SimulatedServer(capacity: 1000, failsEvery: 2))
        let login = run(ramp(to: 200), on: SimulatedServer(capacity: 1000))
        report.requests = ["login": login.total, "other": Tally()]
        report.add(LoadReport.Breakdown(addresses: login.addresses, timelines: login.timelines), of: "login")
        let named = Threshold(rule: .errorRate(limit: 0.01), request: "login")
        #expect(try #require(Capacity(of: report, by: [p99, named])).all.rate ?? 0 < 10)
    }

    @Test(arguments: [100, 400_000]) func onlyASlowErrorCountsAgainstLatency(latency: Int) throws {
        let report = run(ramp(to: 400), on: SimulatedServer(capacity: 1000, failsEvery: 25, refusal: (.error, latency)))
        let capacity = try #require(Capacity(of: report, by: [p99, Threshold(rule: .errorRate(limit: 0.1))]))
        #expect(capacity.all.limitedBy == (latency == 100 ? nil : p99.demand))
    }

    @Test func aRequestThatWasNeverSentCountsAgainstLatency() {
        var timeline = Timeline()
        timeline.record(.success, at: 0, latency: 1)
        timeline.record(unsent: 3, at: 1)
        #expect(p99.count(in: timeline.slots[0]) == (4, 3))
    }

    @Test func anEvenRateAndARampWithoutAThresholdHaveNoAnswer() {
        let server = SimulatedServer(capacity: 100)
        #expect(Capacity(of: run([Stage(from: 9, to: 9, duration: Self.second)], on: server), by: [p99]) == nil)
        #expect(Assessment(of: run(ramp(to: 9), on: server)).headline?.contains("give a threshold") == true)
    }

    @Test func aNamedRequestIsJudgedByItsOwnTimeline() throws {
        var report = run(ramp(to: 400), on: SimulatedServer(capacity: 1000))
        let login = run(ramp(to: 400), on: SimulatedServer(capacity: 200))
        report.requests = ["login": login.total, "other": Tally()]
        let named = Threshold(rule: p99.rule, request: "login")
        #expect(Capacity(of: report, by: [p99, named])?.leftOut == [named.demand])
        report.add(LoadReport.Breakdown(addresses: login.addresses, timelines: login.timelines), of: "login")
        #expect(Capacity(of: report, by: [p99, named])?.all.limitedBy == "p99 of login at most 250 ms")
    }

    @Test func aLowerCapacityIsARegression() {
        let runs = [200.0, 150].map { run(ramp(to: 400), on: SimulatedServer(capacity: $0)) }
        let comparison = Comparison(before: runs[0], after: runs[1], tolerance: 0.1, thresholds: [p99])
        #expect(comparison.rows.filter(\.isRegression).map(\.figure) == ["capacity"])
        let page = ComparisonPage(
            comparison, before: Assessment(of: runs[0], by: [p99]), after: Assessment(of: runs[1], by: [p99]))
        #expect(page.html.contains("capacity before: "))
    }
}

import Testing

@testable import dhttp

extension LoadReport {
    init(json: String) throws {
        var merged = MergedReport()
        try ReportFile.merge(json.bytes, named: "test", into: &merged)
        self = try merged.whole()
    }

    /// A run of ten seconds in which every request got a 200.
    init(id: String, latencies: [String: [Int]], text: String = "plain", startedAt: Int = 1_800_000_000_000_000) {
        self.init()
        var run = Run(id: id, machine: text, target: text, urlCount: 1, connections: 1, streams: 1, threads: 1)
        (run.startedAt, run.endedAt) = (startedAt, startedAt + 10_000_000)
        for (address, times) in latencies {
            addresses[address] = Tally(
                statuses: [200: times.count], successLatency: Histogram(of: times), serviceTime: Histogram(of: times),
                sendingEnd: run.endedAt)
            run.scheduled += times.count
            for time in times {
                timelines[address, default: Timeline()].record(
                    .success, at: startedAt + time % 10_000_000, latency: time)
            }
        }
        requests[text] = total
        runs = [run]
    }

    var assessment: Assessment { Assessment(of: self, by: thresholds) }
    var json: String { get throws { try ReportFile.text(of: assessment) } }
    var tables: ReportTables { ReportTables(assessment) }
    var page: String { ReportPage(assessment).html }
}

extension Threshold {
    static func latency(percent: Double, limit: Int) -> Self { Self(rule: .latency(percent: percent, limit: limit)) }
    static func errorRate(_ limit: Double) -> Self { Self(rule: .errorRate(limit: limit)) }
    static func rate(_ least: Double) -> Self { Self(rule: .rate(least: least)) }
}

extension CommandRunner {
    /// Reading the report also checks that every scheduled request has exactly one outcome.
    func load(_ url: String, _ flags: String, _ more: String..., ip: String? = "127.0.0.1") async throws -> (
        report: LoadReport, status: Int32, errors: String
    ) {
        let route = ip.map { ["--ip", $0, "--no-system-dns"] } ?? []
        let result = try await run(
            ["load", url, "--format", "json"] + route + flags.split(separator: " ").map(String.init) + more)
        try #require(!result.output.isEmpty, "\(result.errors)")
        return (try LoadReport(json: result.text), result.status, result.errors)
    }
}

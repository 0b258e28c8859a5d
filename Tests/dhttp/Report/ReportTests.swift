import Foundation
import Testing

@testable import dhttp

extension LoadReport {
    init(json: String) throws {
        self.init()
        try ReportFile.merge(json.bytes, named: "test", into: &self)
    }

    /// A run of ten seconds in which every request got a 200.
    init(id: String, latencies: [String: [Int]], text: String = "plain") {
        self.init()
        var run = Run(id: id, machine: text, target: text, urlCount: 1, connections: 1, streams: 1, threads: 1)
        (run.startedAt, run.endedAt) = (1_800_000_000_000_000, 1_800_000_010_000_000)
        for (address, times) in latencies {
            addresses[address] = Tally(
                statuses: [200: times.count], latency: Histogram(of: times), serviceTime: Histogram(of: times))
            run.scheduled += times.count
            for time in times {
                timeline.record(
                    at: run.startedAt + time % 10_000_000, isResponse: true, isFailure: false, latency: time)
            }
        }
        runs = [run]
    }
}

@Suite(.takesTurns) struct ReportTests {
    private let fixture: String

    init() throws { fixture = try String(contentsOfFile: fixturePath("load-report-v1.json"), encoding: .utf8) }

    @Test func versionOneIsStillReadAndWritten() throws {
        let report = try LoadReport(json: fixture)
        #expect(report.scheduled == 12)
        #expect(report.total.statuses == [200: 4, 404: 2])
        #expect(report.addresses.values.map(\.errorCount).sorted() == [0, 6])
        #expect(try ReportFile.text(of: report) == fixture)
    }

    @Test func mergingIsExactInAnyOrderAndGrouping() throws {
        let times = (1...3).map { scatteredTimes(200, seed: $0) }
        let files = try zip(["a", "b", "a"], times).enumerated().map {
            try ReportFile.text(of: LoadReport(id: "\($0)", latencies: [$1.0: $1.1]))
        }
        let merged = try LoadReport(json: files.joined())
        let whole = LoadReport(id: "whole", latencies: ["a": times[0] + times[2], "b": times[1]])
        #expect(merged.addresses == whole.addresses)
        #expect(merged.timeline == whole.timeline)
        let inSteps = try ReportFile.text(of: LoadReport(json: files[2] + files[0]))
        #expect(try LoadReport(json: files[1] + "\r\n" + inSteps) == merged)
    }

    @Test func theSameRunIsNotCountedTwice() throws {
        let failure = try #require(throws: Failure.self) { try LoadReport(json: fixture + fixture) }
        #expect(failure.message.contains("twice"))
    }

    @Test func onePrettyPrintedReportOpensAndSeveralSayWhatToDo() throws {
        let spread = fixture.replacing(/[\[\]{}]/) { "\n\($0.output)\n" }
        #expect(try LoadReport(json: spread) == LoadReport(json: fixture))
        let failure = try #require(throws: Failure.self) { try LoadReport(json: spread + spread) }
        #expect(failure.message.contains("one line each"))
    }

    @Test func aSlowAddressIsMarked() {
        let (quick, slow) = (Array(900..<1000), Array(9000..<9100))
        let tables = ReportTables(
            LoadReport(id: "", latencies: ["a": quick, "b": slow, "c": quick, "d": quick + slow.prefix(20)]))
        #expect(tables.addresses.dropFirst().map(\.last) == ["", "slow", "", "slow"])
    }

    @Test func aBusyOrLateGeneratorIsCalledOut() {
        var report = LoadReport(id: "", latencies: ["a": Array(0..<100)])
        report.runs[0].cpuTime = 8_000_000
        #expect(report.warnings.isEmpty)
        report.runs[0].lateStarts = 2
        #expect(report.warnings.first?.contains("late with a connection free") == true)
        report.runs[0].cpuTime = 9_500_000
        #expect(report.warnings.first?.contains("was the bottleneck: it used 95.00%") == true)
    }

    @Test func thresholdsAreInclusiveAndNeverPassOnNoData() throws {
        let report = LoadReport(id: "", latencies: ["a": Array(1...100)])
        try Thresholds(p99: 99, errorRate: 0).check(report)
        #expect(#expect(throws: Failure.self) { try Thresholds(p99: 98).check(report) }?.exitCode == 99)
        for thresholds in [Thresholds(p99: 1000), Thresholds(errorRate: 1)] {
            #expect(
                #expect(throws: Failure.self) { try thresholds.check(LoadReport(id: "", latencies: [:])) }?.exitCode
                    == 99)
        }
    }

    @Test(arguments: [
        ("", "it is empty"), ("dhttp: warning: late\n{}", "line 1 of"), ("[]", "not from dhttp load"),
        ("{\"a\":1}", "not from dhttp load"),
        ("{\"format\":\"dhttp-load\",\"version\":2}", "version 2"),
        ("{\"format\":\"dhttp-load\",\"version\":1}", "addresses is missing"),
    ]) func otherFilesGetAClearError(text: String, reason: String) throws {
        let failure = try #require(throws: Failure.self) { try LoadReport(json: text) }
        #expect(failure.exitCode == 26)
        #expect(failure.message.contains(reason))
    }

    @Test(arguments: ["0", "-1", "281474976710656", "9223372036854775807"])
    func anyNumberReplacedIsRefusedOrShownWithoutATrap(replacement: String) async throws {
        var refusals = 0
        for match in fixture.matches(of: /[:\[,](\d+)/) {
            await Task.yield()
            let damaged = fixture.replacingCharacters(in: match.1.startIndex..<match.1.endIndex, with: replacement)
            guard let report = try? LoadReport(json: damaged) else {
                refusals += 1
                continue
            }
            #expect(report.total.outcomes == report.scheduled)
            #expect(!ReportTables(report).text.isEmpty)
            if report.seconds > 1 || report.timeline.start == 0 {
                #expect(!ReportPage(report).html.contains("nan"))
            }
        }
        #expect(refusals > 20)
    }

    @Test(arguments: ["\\ud800", "\\u12", "\\x", "\u{1}", "\\u0000\\"]) func aBrokenKeyIsRefused(text: String) {
        for key in ["connectFailed", "version", "404"] {
            #expect(
                #expect(throws: Failure.self) {
                    try LoadReport(json: fixture.replacing("\"\(key)\"", with: "\"\(text)\""))
                }?.exitCode == 26)
        }
    }

    @Test func aCutOrBottomlessFileIsRefused() {
        for text in [String(fixture.dropLast(2)), String(repeating: "[", count: 100_000)] {
            #expect(#expect(throws: Failure.self) { try LoadReport(json: text) }?.exitCode == 26)
        }
    }

    @Test func aFilesTextStaysText() throws {
        let attack = "</title><\u{338}script>'\"&\u{1B}[2J\u{9B}\u{202E}\n"
        var report = LoadReport(id: attack, latencies: [attack: [1]], text: attack)
        report.addresses[attack]?.errors[attack] = Tally.Errors(count: 1, example: attack)
        report.addresses[attack]?.connections[attack] = 1
        (report.runs[0].scheduled, report.runs[0].lateStarts) = (2, 2)
        report.add(LoadReport(id: "other", latencies: [:], text: attack))
        let json = try ReportFile.text(of: report)
        #expect(try LoadReport(json: json) == report)
        #expect(!json.unicodeScalars.contains("\u{9B}"))
        let (page, text) = (ReportPage(report).html, ReportTables(report).text)
        #expect(page.ranges(of: "</title>").count == 1)
        #expect(page.contains("&#60;/title&#62;"))
        #expect(!page.bytes.contains("<\u{338}".bytes))
        #expect(!page.contains("http:"))
        #expect(!page.contains("src="))
        #expect(Set((page + text).unicodeScalars).isDisjoint(with: "\u{1B}\u{9B}\u{202E}".unicodeScalars))
    }
}

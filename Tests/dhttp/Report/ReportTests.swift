import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct ReportTests {
    private let fixture: String

    init() throws { fixture = try String(contentsOfFile: fixturePath("load-report-v1.json"), encoding: .utf8) }

    @Test func versionOneOpensWholeAndMergesWithVersionTwo() throws {
        let report = try LoadReport(json: fixture)
        #expect(report.scheduled == 12)
        #expect(report.total.statuses == [200: 4, 404: 2])
        #expect(report.addresses.values.map(\.errorCount).sorted() == [0, 6])
        #expect(report.total.successes == 4)
        #expect(report.total.latency.count == 6)
        #expect(report.timeline.slots.map(\.successes).reduce(0, +) == 4)
        #expect(try LoadReport(json: report.json) == report)
        let newer = try LoadReport(id: "new", latencies: ["a": [1, 2]], startedAt: report.startedAt).json
        #expect(try LoadReport(json: fixture + newer).total.statuses == [200: 6, 404: 2])
    }

    @Test(arguments: ["v2", "v2-steps"]) func versionTwoIsReadAndWrittenUnchanged(name: String) throws {
        let stored = try String(contentsOfFile: fixturePath("load-report-\(name).json"), encoding: .utf8)
        #expect(try LoadReport(json: stored).json == stored)
    }

    @Test(arguments: ["v1", "v2"]) func anOlderReportMergesWithOneOfSteps(name: String) throws {
        let reports = try [name, "v2-steps"].map {
            try LoadReport(json: String(contentsOfFile: fixturePath("load-report-\($0).json"), encoding: .utf8))
        }
        var older = reports[0]
        older.runs[0].endedAt = max(older.endedAt, reports[1].startedAt)
        var newer = reports[1]
        newer.runs[0].endedAt = max(newer.endedAt, older.startedAt)
        let merged = try LoadReport(json: older.json + newer.json)
        #expect(merged.scheduled == older.scheduled + newer.scheduled)
        #expect(merged.rounds == newer.rounds)
        #expect(merged.thresholds == newer.thresholds)
        #expect(merged.total.failedCaptures == newer.total.failedCaptures)
    }

    @Test func runsThatDoNotOverlapAreNotMerged() throws {
        let files = try [0, 16, 8].map {
            try LoadReport(id: "\($0)", latencies: ["a": [1]], startedAt: $0 * 1_000_000).json
        }
        #expect(try LoadReport(json: files.joined()).scheduled == 3)
        #expect(
            #expect(throws: Failure.self) { try LoadReport(json: files[0] + files[1]) }?.message.contains("--compare")
                == true)
    }

    @Test func mergingIsExactInAnyOrderAndGrouping() throws {
        let times = (1...3).map { scatteredTimes(200, seed: $0) }
        let files = try zip(["a", "b", "a"], times).enumerated().map {
            try LoadReport(id: "\($0)", latencies: [$1.0: $1.1]).json
        }
        let merged = try LoadReport(json: files.joined())
        let whole = LoadReport(id: "whole", latencies: ["a": times[0] + times[2], "b": times[1]])
        #expect(merged.addresses == whole.addresses)
        #expect(merged.timeline == whole.timeline)
        let inSteps = try LoadReport(json: files[2] + files[0]).json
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
        let tables = LoadReport(id: "", latencies: ["a": quick, "b": slow, "c": quick, "d": quick + slow.prefix(20)])
            .tables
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

    @Test(arguments: [
        ("", "it is empty"), ("dhttp: warning: late\n{}", "line 1 of"), ("[]", "not from dhttp load"),
        ("{\"a\":1}", "not from dhttp load"),
        ("{\"format\":\"dhttp-load\",\"version\":3}", "version 3"),
        ("{\"format\":\"dhttp-load\",\"version\":1}", "addresses is missing"),
    ]) func otherFilesGetAClearError(text: String, reason: String) throws {
        let failure = try #require(throws: Failure.self) { try LoadReport(json: text) }
        #expect(failure.exitCode == 26)
        #expect(failure.message.contains(reason))
    }

    @Test(arguments: ["0", "-1", "281474976710656", "9223372036854775807"], ["1", "2", "2-steps"])
    func anyNumberReplacedIsRefusedOrShownWithoutATrap(replacement: String, version: String) async throws {
        let stored = try String(contentsOfFile: fixturePath("load-report-v\(version).json"), encoding: .utf8)
        let fixture = stored.replacing(/"summary":.*?,"timeline/, with: "\"timeline")
        var refusals = 0
        // Of the later fixture, only what the others lack.
        let added = fixture.ranges(
            of: /"(failedCaptures|rounds)":\{.*?\}[^}]*|"(stages|thresholds)":\[.*?\]|"breakdowns":.*?"statuses"/)
        for match in fixture.matches(of: /[:\[,](\d+)/)
        where version != "2-steps" || added.contains(where: { $0.contains(match.1.startIndex) }) {
            await Task.yield()
            let damaged = fixture.replacingCharacters(in: match.1.startIndex..<match.1.endIndex, with: replacement)
            guard let report = try? LoadReport(json: damaged) else {
                refusals += 1
                continue
            }
            #expect(report.total.outcomes == report.scheduled)
            #expect(!report.tables.text.isEmpty)
            if report.seconds > 1 || report.timeline.start == 0 {
                #expect(!report.page.contains("nan"))
            }
        }
        #expect(refusals > (version == "2-steps" ? 3 : 20))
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
        report.requests[attack] = report.total
        report.runs[0].notes = [attack]
        report.runs[0].stoppedBy = attack
        report.runs[0].stages = [Stage(from: 0, to: 1, duration: 10_000_000)]
        report.runs[0].thresholds = [Threshold(rule: .latency(percent: 99, limit: 0), request: attack)]
        (report.runs[0].scheduled, report.runs[0].lateStarts) = (2, 2)
        report.add(LoadReport(id: "other", latencies: [:], text: attack))
        let json = try report.json
        #expect(try LoadReport(json: json) == report)
        #expect(!json.unicodeScalars.contains("\u{9B}"))
        let (page, text) = (report.page, report.tables.text)
        #expect(page.ranges(of: "</title>").count == 1)
        #expect(page.contains("&#60;/title&#62;"))
        #expect(!page.bytes.contains("<\u{338}".bytes))
        #expect(!page.contains("http:"))
        #expect(!page.contains("src="))
        #expect(Set((page + text).unicodeScalars).isDisjoint(with: "\u{1B}\u{9B}\u{202E}".unicodeScalars))
    }
}

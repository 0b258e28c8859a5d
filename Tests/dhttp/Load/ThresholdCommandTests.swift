import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct ThresholdCommandTests {
    let dhttp = CommandRunner()

    private func report(_ words: String...) async throws -> Program.Result {
        try await Program.dhttp.run(["report"] + words)
    }

    /// The server goes by a request's number, so its capacity does not depend on the machine's speed.
    @Test func aRampIsStoppedSoonAfterItsCapacity() async throws {
        let server = try TestServer.answering(tls: nil) { Answer(Int($0.target.dropFirst())! > 200 ? 503 : 200) }
        let (report, status, _) = try await dhttp.load(
            server.url("/{{$counter}}"), "--rate 0..2000 --duration 20 -c 1 --max-error-rate 0.5% --stop-on-breach")
        #expect(status == 99)
        #expect(report.runs[0].stoppedBy == "error rate at most 0.50% at 127.0.0.1:\(server.port)")
        #expect(report.total.responses == server.requests.count)
        #expect((301..<20_000).contains(report.scheduled))
        // The 200th request is due after 2 s, at 200 a second.
        let answer = try #require(report.assessment.capacity?.all)
        #expect(abs(try #require(answer.queuedUpTo ?? answer.rate) - 200) <= 20)
    }

    @Test(arguments: [("-n 200", 2, false), ("-n 200 --rate 2000 --grace 30", 2, false), ("--duration 1h", .max, true)])
    func onlyABreachThatCannotBeMadeUpForStops(flags: String, failures: Int, stops: Bool) async throws {
        let server = try TestServer.answering(tls: nil) { Answer(Int($0.target.dropFirst())! <= failures ? 500 : 200) }
        let (report, status, _) = try await dhttp.load(
            server.url("/{{$counter}}"), flags + " -c 1 --stop-on-breach --max-error-rate " + (stops ? "0.01%" : "1%"))
        #expect(status == (stops ? 99 : 0))
        #expect((report.runs[0].stoppedBy != nil) == stops)
    }

    @Test func aServerThatHangsStopsTheRun() async throws {
        let server = try TestServer(tls: nil) { $0.waitForClose() }
        let (report, status, _) = try await dhttp.load(
            server.url(), "--rate 1000 --duration 1h -c 1 --timeout 2 --max-p99.999 100ms --stop-on-breach")
        #expect(status == 99)
        #expect(report.total.unsent > 0)
        #expect(report.assessment.verdicts.map(\.isMet) == [false])
    }

    @Test func aStopEndsThePausesOfUsers() async throws {
        let server = try TestServer.answering(tls: nil) { Answer($0.target == "/3" ? 500 : 200) }
        let steps = try dhttp.scratch.write(
            "steps", #"{"name": "a", "url": "/{{$counter}}", "pause": "1h"}"# + "\n" + #"{"name": "b"}"#)
        let (report, status, _) = try await dhttp.load(
            server.url(), "-c 3 --duration 2h --steps \(steps) --max-error-rate a=0 --stop-on-breach")
        #expect(status == 99)
        #expect(report.rounds.map { [$0.scheduled, $0.completed, $0.failed] } == [3, 0, 1])
    }

    @Test(.needsLoopbackAddresses) func aNamedThresholdHoldsAtEachAddressAndIsRemembered() async throws {
        let good = try TestServer.answering(tls: nil, port: freePort())
        let bad = try TestServer.answering(tls: nil, address: .loopback(2), port: good.port) {
            Answer($0.target == "/write" ? 500 : 200)
        }
        let mix = try dhttp.scratch.write(
            "mix", #"{"name": "read", "url": "/read"}"# + "\n" + #"{"name": "a=b", "url": "/write"}"#)
        let saved = dhttp.scratch["saved"]
        let words = ["load", good.url(), "--ip", "127.0.0.1,127.0.0.2", "-n", "8", "--mix", mix]
        let run = try await dhttp.run(
            words + ["--max-error-rate", "read=0", "--max-error-rate", "a=b=60%", "-o", saved])
        #expect(run.status == 99)
        #expect(run.errors.contains("error rate of a=b at most 60.00% is broken by 127.0.0.2:\(bad.port): 100%"))
        let again = try await report(saved)
        #expect(again.status == 99)
        #expect(again.text == run.text)
        #expect(try await report(saved, "--max-error-rate", "a=b=100%").status == 0)
        #expect(try await report(saved, "--no-saved-thresholds").status == 0)
        #expect(try await report(saved, "--max-p99", "gone=1s").status == 2)
        #expect(try await dhttp.run(words + ["--max-p99", "gone=1s"]).errors.contains("the requests are read, a=b"))

        let compared = try await report("--compare", saved, saved, "--html", dhttp.scratch["page"], "-o", "-")
        #expect(compared.status == 0)
        #expect(compared.text.hasPrefix(#"{"differences":[]"#))
        #expect(try dhttp.scratch.read("page").text.contains("Before and after"))
    }

    @Test func theLeastRatesOfMergedRunsAddUp() {
        var merged = LoadReport()
        for id in ["a", "b"] {
            var run = LoadReport(id: id, latencies: [:])
            run.runs[0].thresholds = [.rate(5), .errorRate(0)]
            merged.add(run)
        }
        #expect(merged.thresholds == [.rate(10), .errorRate(0)])
    }

    @Test func aPauseBetweenRequestsIsNoPartOfAStall() {
        let report = LoadReport(id: "", latencies: ["a": Array(repeating: 1000, count: 500) + [150_000]])
        #expect(Assessment(of: report, by: [.latency(percent: 99, limit: 100_000)]).verdicts[0].isMet)
    }

    @Test(arguments: [["--stop-on-breach"], ["-o", "-", "--html", "-"]])
    func flagsThatCannotWorkAreRefused(flags: [String]) async throws {
        #expect(try await dhttp.run(["load", "http://127.0.0.1:\(freePort())"] + flags).status == 2)
    }
}

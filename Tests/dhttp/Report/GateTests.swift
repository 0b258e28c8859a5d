import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct GateTests {
    let dhttp = CommandRunner()

    private func report(_ flags: String, on reports: LoadReport...) async throws -> Program.Result {
        let files = try reports.enumerated().map { try dhttp.scratch.write("\($0)", $1.json) }
        return try await Program.dhttp.run(["report"] + flags.split(separator: " ").map(String.init) + files)
    }

    private func times(_ count: Int, of time: Int) -> [Int] { Array(repeating: time, count: count) }

    @Test func aClosedLoopDoesNotPassOverAStall() async throws {
        let server = try TestServer.answering(tls: nil) {
            // The delay is the fault under test.
            if $0.target == "/100" { usleep(1_500_000) }
            return Answer()
        }
        let (_, status, errors) = try await dhttp.load(server.url("/{{$counter}}"), "-n 200 -c 1 --max-p99 500ms")
        #expect(status == 99)
        #expect(errors.contains("stalled"))
    }

    @Test(arguments: [true, false]) func anOpenLoopDoesNotPassOverAStallThatEndsInAReset(stalls: Bool) async throws {
        let server = try TestServer(tls: nil) { peer in
            let request = try peer.readRequest()
            guard request.target == "/5" else {
                return try peer.send(Answer(200, ["Connection": "close"]), to: request)
            }
            // The delay is the fault under test.
            if stalls { usleep(2_500_000) }
            peer.socket.reset()
        }
        let (report, status, errors) = try await dhttp.load(
            server.url("/{{$counter}}"), "-n 10 -c 10 --rate 100 -X POST --max-p99 2s")
        #expect(report.total.errorCount == 1)
        #expect(status == (stalls ? 99 : 0))
        #expect(errors.contains("1 request failed after") == stalls)
    }

    @Test func aStallShowsInAReportThatHasNoGaps() async throws {
        let stalled = LoadReport(id: "", latencies: ["a": times(1000, of: 1000) + [1_500_000]])
        #expect(try await report("--max-p99 100ms", on: stalled).status == 99)
        #expect(try await report("--max-p99 2s", on: stalled).status == 0)
    }

    @Test func aSlowRequestAmongOthersIsNoStall() async throws {
        let json = try LoadReport(id: "", latencies: ["a": times(1000, of: 1000) + [1_500_000]]).json
        let gaps = #""responseGaps":\#(try Histogram(of: times(1001, of: 1000)).jsonText()),"#
        let busy = try LoadReport(json: json.replacing(#""sendingEnd""#, with: gaps + #""sendingEnd""#))
        #expect(try await report("--max-p99 100ms", on: busy).status == 0)
    }

    @Test func aLatencyGateDoesNotPassOverUnsentRequests() async throws {
        var late = LoadReport(id: "", latencies: ["a": times(25, of: 1000)])
        late.addresses["a"]?.unsent = 75
        late.requests["plain"] = late.total
        late.runs[0].scheduled = 100
        let result = try await report("--max-p99 100ms", on: late)
        #expect(result.status == 99)
        #expect(result.errors.contains("75 requests not sent"))
    }

    @Test func aGateDoesNotPassOverAnAddressThatGotNothing() async throws {
        let result = try await report("--max-p99 1s", on: LoadReport(id: "", latencies: ["a": [1000], "b": []]))
        #expect(result.status == 99)
        #expect(result.errors.contains("by b: nothing measured"))
    }

    @Test func theTableShowsTheFigureThatIsJudged() async throws {
        var queued = LoadReport(id: "", latencies: ["a": times(10, of: 300_000)])
        queued.addresses["a"]?.serviceTime = Histogram(of: times(10, of: 1000))
        let text = try await report("--max-p99 100ms", on: queued).text
        #expect(text.contains(/BROKEN +300 ms/))
        #expect(text.contains(/\na +10 +1.0 +0 +300 ms +300 ms/))
    }

    @Test func aComparisonSaysWhatOnlyOneRunHas() async throws {
        let before = LoadReport(
            id: "", latencies: ["a": times(1000, of: 5000), "b": times(1000, of: 50_000)], text: "x")
        let after = LoadReport(id: "", latencies: ["a": times(2000, of: 9000)], text: "y")
        let result = try await report("--compare --max-regression 10%", on: before, after)
        for part in ["Addresses only before: b.", "Requests only before: x.", "Requests only after: y."] {
            #expect(result.text.contains(part))
        }
        #expect(!result.text.contains("-82%"))
        #expect(result.errors.contains("p99 of a"))
    }

    @Test func aComparisonJudgesNothingOnTooFewSamples() async throws {
        let runs = [(2000, 20_000), (9000, 30_000)].map { slowest, length in
            var run = LoadReport(id: "", latencies: ["a": times(98, of: 1000) + times(2, of: slowest)])
            run.runs[0].endedAt = run.startedAt + length
            run.addresses["a"]?.sendingEnd = run.runs[0].endedAt
            return run
        }
        let result = try await report("--compare --max-regression 10%", on: runs[0], runs[1])
        #expect(result.status == 0)
        #expect(result.text.contains(/p99 .* too few samples/))
    }

    @Test func aComparisonThatCanJudgeNoLatencyDoesNotPass() async throws {
        let short = LoadReport(id: "", latencies: ["a": times(5, of: 1000)])
        #expect(try await report("--compare --max-regression 10%", on: short, short).status == 99)
    }
}

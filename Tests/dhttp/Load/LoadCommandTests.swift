import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct LoadCommandTests {
    let dhttp = CommandRunner()

    /// Never answers the first `count` requests.
    private func stalling(first count: Int) throws -> TestServer {
        try TestServer(tls: nil) { [seen = Watched(0)] peer in
            try peer.serve { _ in
                let number = seen.update { seen in
                    seen += 1
                    return seen
                }
                if number <= count { peer.waitForClose() }
                return Answer(body: "ok")
            }
        }
    }

    @Test(arguments: Wire.allCases) func aClosedLoopSendsExactlyWhatWasAsked(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        let (report, status, _) = try await dhttp.load(
            server.url("/p?token=hush"), "-n 60 -c 3 -m \(wire == .http2 ? 4 : 1) --threads 2 -X PUT -H X-A:1 -d body")
        #expect(status == 0)
        #expect(report.total.statuses == [200: 60])
        #expect(server.requests.count == 60)
        #expect(server.requests.allSatisfy { $0.method == "PUT" && $0.body.text == "body" && $0.headers["x-a"] == "1" })
        #expect(server.connectionCount <= 3)
        #expect(Array(report.total.connections.keys) == ["\(wire.version)"])
        #expect(report.phases.firstByte.count == 60)
        #expect(report.runs[0].target == "PUT " + server.url("/p"))
    }

    @Test(.needsLoopbackAddresses, arguments: ["-n 30 -c 3", "-n 30 -c 6 --rate 1000 --grace 30 --threads 2"])
    func eachAddressGetsTheNameAndItsOwnResults(flags: String) async throws {
        let good = try TestServer.answering(address: .loopback(41))
        let bad = try TestServer.answering(address: .loopback(42), port: good.port) { _ in Answer(503) }
        let (report, _, _) = try await dhttp.load(good.url(), flags, ip: "127.0.0.41,127.0.0.42,127.0.0.43")
        let tallies = try (41...43).map { try #require(report.addresses["127.0.0.\($0):\(good.port)"]) }
        #expect(tallies[0].statuses == [200: good.requests.count])
        #expect(tallies[1].statuses == [503: bad.requests.count])
        #expect(tallies[2].errors["connectFailed"]?.count == 30 - good.requests.count - bad.requests.count)
        #expect((good.requests + bad.requests).allSatisfy { $0.serverName == "a.example.test" })
        #expect(tallies.map(\.outcomes) == [10, 10, 10])
        #expect(report.tables.addresses.dropFirst().map { $0.last?.contains("failing") } == [false, true, true])
    }

    @Test(.needsLoopbackAddresses) func addressesComeFromAResolver() async throws {
        let server = try TestServer.answering(tls: nil, address: .loopback(44))
        let resolver = try TestServer.answering(tls: nil) { _ in
            Answer(body: #"{"host":"a.example.test","ips":["127.0.0.44","127.0.0.45"],"ttl":60}"#)
        }
        let result = try await dhttp.run([
            "load", server.url(), "-n", "4", "--rate", "1000", "--grace", "30", "--format", "json", "--no-system-dns",
            "--httpdns", "alibaba-v1", "--httpdns-account", "1", "--httpdns-endpoint", resolver.url(host: "127.0.0.1"),
        ])
        let responses = try LoadReport(json: result.text).addresses.mapValues(\.responses)
        #expect(responses == ["127.0.0.44:\(server.port)": 2, "127.0.0.45:\(server.port)": 0])
        #expect(resolver.requests.count == 1)
    }

    @Test func aFreezeShowsFromTheIntendedStart() async throws {
        let server = try stalling(first: 1)
        let (report, _, errors) = try await dhttp.load(server.url(), "-n 20 --rate 1000 -c 1 --timeout 0.5 --grace 30")
        let total = report.total
        // All were due within 20 ms, and none could start before the first had timed out.
        #expect(total.latency.count == 20)
        #expect(total.latency.min >= 480_000)
        #expect(report.phases.lag.percentile(10) >= 480_000)
        #expect(errors.contains("schedule was not kept"))
        #expect(total.latency.sum == total.serviceTime.sum + report.phases.lag.sum)
    }

    @Test func slowRequestsAndThoseNeverSentAreAllCounted() async throws {
        let server = try stalling(first: .max)
        let (report, status, errors) = try await dhttp.load(
            server.url(), "--rate 1000000 --duration 0.5 -c 2 --timeout 0.3 --grace 0.2 --max-error-rate 99%")
        let (total, timeOuts) = (report.total, report.total.errors["timedOut"]?.count ?? 0)
        #expect(report.scheduled == 500_000)
        #expect(timeOuts <= 6)
        #expect(total.unsent == 500_000 - timeOuts)
        #expect(total.latency.count == timeOuts)
        #expect(total.latency.buckets.allSatisfy { $0.value > 295_000 })
        #expect(status == 99)
        #expect(errors.contains("never did"))
    }

    @Test(arguments: [(64, 2), (20, 0)]) func moreConnectionsThanDescriptorsAreRefused(count: Int, status: Int32)
        async throws
    {
        let server = try TestServer.answering(tls: nil)
        let result = try await Program("sh").run([
            "-c", "ulimit -n 48; exec \"$@\"", "sh", Program.dhttp.path, "load", server.url(), "--ip", "127.0.0.1",
            "-n", "64", "-c", "\(count)",
        ])
        #expect(result.status == status)
        #expect(result.errors.contains("ulimit -n") == (status != 0))
    }

    @Test(.needsNamespaces, .inNamespaces) func runningOutOfPortsIsNotHeldAgainstTheServer() async throws {
        let cause = "free local port"
        let server = try TestServer.answering(tls: nil, port: freePort())
        let result = try await Program.dhttp.run([
            "load", server.url(), "--ip", "127.0.0.1",
            "-n", "64", "-c", "64", "--new-connections", "--format", "json",
        ])
        let report = try LoadReport(json: result.text)
        #expect(Array(report.total.errors.keys) == ["localResourcesExhausted"])
        #expect(report.total.responses > 0)
        #expect(report.tables.addresses[1][3] == "0")
        #expect(result.errors.contains("generator's side"))
        #expect(result.text.contains(cause))
    }

    @Test func idleConnectionsAreKeptBeyondTheClientsDefaultLimit() async throws {
        let arrived = Watched(0)
        let server = try TestServer.answering(tls: nil) { _ in
            arrived.update { $0 += 1 }
            try arrived.block { $0 >= 70 }
            return Answer()
        }
        let (report, _, _) = try await dhttp.load(server.url(), "-n 280 -c 70")
        #expect(report.total.statuses == [200: 280])
        #expect(server.connectionCount == 70)
    }

    @Test(.needsLoopbackAddresses) func sourceAddressesTakeTurns() async throws {
        let seen = Watched<[String]>([])
        let server = try TestServer(tls: nil) { peer in
            seen.update { $0.append("\(peer.socket.remote!.address)") }
            try peer.serve { _ in Answer() }
        }
        _ = try await dhttp.load(server.url(), "-n 4 -c 1 --new-connections --sources 127.0.0.8,127.0.0.9")
        #expect(seen.value == ["127.0.0.8", "127.0.0.9", "127.0.0.8", "127.0.0.9"])
    }

    @Test(arguments: [("", 4), ("--no-resume", 0)])
    func newConnectionsResumeUnlessToldNotTo(flag: String, resumed: Int) async throws {
        let server = try TestServer.answering()
        let (report, _, _) = try await dhttp.load(server.url(), "-n 5 -c 1 --new-connections \(flag)")
        #expect(server.connectionCount == 5)
        #expect(server.log.value.handshakes.filter(\.isResumed).count == resumed)
        #expect(report.total.resumedConnections == resumed)
        #expect(report.phases.tls.count == 5)
    }

    @Test func aListIsTakenInTurnAfterTheStartTimeAndTheWarmUp() async throws {
        let server = try TestServer.answering(tls: nil)
        let list = try dhttp.scratch.write("urls", "/1\r\n\(server.url("/2"))\r\n/3\r\n")
        let start = Date().timeIntervalSince1970 + 0.5
        let (report, _, _) = try await dhttp.load(
            server.url(), "-n 4 -c 1 --urls \(list) --warm-up 0.1 --start-at \(start)")
        #expect(server.requests.suffix(4).map(\.target) == ["/1", "/2", "/3", "/1"])
        #expect(report.scheduled == 4)
        #expect(Double(report.startedAt) / 1e6 > start + 0.09)
    }

    @Test(arguments: [([], SIGINT), (["--rate", "1000"], SIGINT), (["--rate", "1000"], SIGTERM)])
    func aSignalStillGivesAReport(flags: [String], signal: Int32) async throws {
        let server = try stalling(first: .max)
        let child = try Program.dhttp.start(
            ["load", server.url(), "--ip", "127.0.0.1", "-c", "3", "--duration", "25", "--format", "json"] + flags,
            in: dhttp.scratch)
        try await server.waitForRequests(3)
        kill(child.id, signal)
        #expect(try await onThread { child.wait() } == 128 + signal)
        let report = try LoadReport(json: dhttp.scratch.read("out").text)
        #expect(report.total.interrupted == 3)
        #expect(report.runs[0].wasInterrupted)
        #expect(report.scheduled < 25_000)
    }

    @Test(.needsLoopbackAddresses) func thresholdsAndTotalFailureSetTheExitCode() async throws {
        let server = try TestServer.answering(tls: nil) { Answer($0.target == "/bad" ? 500 : 200) }
        let both = "\(server.url("/bad")) -n 10"
        #expect(try await dhttp.load(server.url(), both + " --max-error-rate 50% --max-p99 1h").status == 0)
        #expect(try await dhttp.load(server.url(), both + " --max-error-rate 49%").status == 99)
        #expect(try await dhttp.load(server.url(), both + " --max-p99 0").status == 99)
        #expect(try await dhttp.load(server.url(), "-n 2", ip: "127.0.0.46").status == 7)
    }

    @Test func resultsAreMergedAndDrawn() async throws {
        let server = try TestServer.answering(tls: nil)
        let words = ["load", server.url(), "--ip", "127.0.0.1", "-n", "7", "--format", "json"]
        var reports = [LoadReport]()
        for _ in 0..<2 { reports.append(try await LoadReport(json: dhttp.run(words).text)) }
        reports[0].runs[0].endedAt = reports[1].endedAt
        let (first, second) = (try reports[0].json, try reports[1].json)
        let merged = try await Program.dhttp.run(
            ["report", try dhttp.scratch.write("first", first), "-", "--html", dhttp.scratch["page"]],
            input: second.bytes)
        #expect(merged.status == 0)
        #expect(merged.text.contains(#/status 200 +14 /#))
        #expect(try dhttp.scratch.read("page").text.ranges(of: "<svg").count == 3)
    }

    @Test(
        .needsLoopbackAddresses,
        arguments: [
            "-n 0", "-c 250000 -m 2", "--rate nan", "--rate 0.001 -n 99999999999", "--duration 0", "--rate 0",
            "--rate 1..2 -n 5", "--rate 1,2 --duration 1", "--max-p101 1",
            "--expect-status 2x0", "--max-error-rate 1",
            "--start-at 2030-01-01T00:00:00", "--start-at 9999999999", "--new-connections -m 2", "--sources 127.0.0.2",
            "-H (:x --rate 10 --duration 1h",
        ]) func impossibleFlagsAreRefusedBeforeAnythingIsSent(flags: String) async throws
    {
        let server = try TestServer.answering(tls: nil)
        let result = try await dhttp.run(
            ["load", server.url(), "--ip", "127.0.0.1"] + flags.split(separator: " ").map(String.init))
        #expect(result.status == 2)
        #expect(server.connectionCount == 0)
    }
}

import DirectHTTP
import Foundation
import Testing

@testable import dhttp

/// nginx with a healthy, a slow, a hung, a 503 and a wrongly certified address.
@Suite(.takesTurns, .needs("nginx"), .needsLoopbackAddresses) struct SickEdgeTests {
    let dhttp = CommandRunner()
    let hung = try! TestServer(tls: nil) { $0.waitForClose() }
    let slow = try! TestServer.answering(tls: nil) { _ in
        // The delay is the fault under test.
        usleep(300_000)
        return Answer(200, ["X-Version": "=\"1\"\\\u{1B}"], body: "old")
    }
    let all = (1...5).map { "127.0.0.\($0)" }.joined(separator: ",")

    func start() async throws -> Daemon {
        try await Daemon("nginx") { scratch, port in
            let sites = [
                "add_header X-Version 2; return 200 new", "proxy_pass http://127.0.0.1:\(slow.port)",
                "proxy_pass http://127.0.0.1:\(hung.port)", "return 503", "return 200",
            ]
            let servers = try sites.enumerated().map { index, site in
                let certificate = TestCertificate(names: [index == 4 ? "other.test" : "a.example.test"])
                return """
                    server {
                        listen 127.0.0.\(index + 1):\(port) ssl;
                        ssl_certificate \(try scratch.write("\(index).pem", certificate.pem));
                        ssl_certificate_key \(try scratch.write("\(index).key", certificate.keyPEM));
                        location / { \(site); }
                    }
                    """
            }
            let format =
                "log_format counts '$server_addr:$server_port $status $request_length $bytes_sent $connection';"
            return try Daemon.nginxArguments(
                in: scratch, http: format + "access_log \(scratch["log"]) counts;" + servers.joined())
        }
    }

    @Test func everyFigureAgreesWithTheServersLog() async throws {
        let nginx = try await start()
        let (report, _, _) = try await dhttp.load(
            nginx.url("/"), "--rate 25 --duration 2 -c 50 --timeout 5 --grace 30", ip: all)
        let names = (1...5).map { "127.0.0.\($0):\(nginx.port)" }
        let tallies = try names.map { try #require(report.addresses[$0]) }
        func log() throws -> [[Substring]] {
            try nginx.scratch.read("log").text.split(separator: "\n").map { $0.split(separator: " ") }
        }
        try await poll { try log().count == 40 }
        for (name, tally) in zip(names, tallies) {
            let lines = try log().filter { $0[0] == name }
            let answered = Dictionary(grouping: lines.filter { $0[1] != "499" }) { Int($0[1])! }
            #expect(tally.outcomes == 10)
            #expect(tally.statuses == answered.mapValues(\.count))
            #expect(tally.errors["timedOut"]?.count ?? 0 == lines.count { $0[1] == "499" })
            #expect(tally.bytesSent == lines.reduce(0) { $0 + Int($1[2])! })
            #expect(tally.bytesReceived == lines.reduce(0) { $0 + Int($1[3])! })
            #expect(tally.connections.values.reduce(0, +) == Set(lines.map { $0[4] }).count)
        }
        // The hung address drags the run out, and neither the others' window nor the timeline.
        #expect(tallies[0].sendingEnd < report.endedAt - 2_000_000)
        #expect(report.timeline.end - report.startedAt <= 2_125_000)
        #expect(tallies[4].errors["certificateNameMismatch"]?.count == 10)
        let findings = Assessment(of: report).findings
        #expect(findings.prefix(3).map { $0.split(separator: " ")[0] } == names[2...].map { $0[...] })
        #expect(report.tables.text.split(separator: "\n")[1].hasPrefix("! "))
    }

    @Test(.needs("promtool")) func inspectTellsEachApart() async throws {
        let nginx = try await start()
        let arguments = ["inspect", nginx.url("/?a=\"1\""), "--ip", all, "-m", "5", "--show-header", "X-Version"]
        async let metrics = dhttp.run(arguments + [nginx.url("/?a=2"), "--format", "prometheus"])
        let result = try await dhttp.run(arguments)
        let text = result.text.replacing(/\s+/, with: " ")
        #expect(result.status == 28)
        #expect(result.text.split(separator: "\n").allSatisfy { $0.count <= 80 })
        #expect(!result.text.contains("\u{1B}"))
        for part in [
            "127.0.0.2 is odd: its body differs", "127.0.0.2 is odd: its x-version differs",
            "It connects and then hangs",
            "127.0.0.4, from given, is bad: it answers 503", "the certificate is for other.test",
        ] {
            #expect(text.contains(part))
        }
        let check = try await Program("promtool").run(["check", "metrics"], input: metrics.output)
        #expect(check.errors == "")
        #expect(check.status == 0)
        #expect(try await metrics.text.matches(of: /dhttp_inspect_good\{.*\} (\d)/).map(\.1).joined() == "1100011000")
    }
}

@Suite(.takesTurns) struct TrueNumberTests {
    let dhttp = CommandRunner()

    @Test func aReportWithAConnectionForEachHopOpens() async throws {
        let server = try TestServer.answering { $0.target == "/" ? .redirect(to: "/to") : Answer() }
        let (report, _, _) = try await dhttp.load(server.url(), "-L --new-connections -n 2 -c 1")
        #expect(report.phases.connect.count == 4)
        #expect(report.flaw == nil)
    }

    @Test func aRunDoesNotEndBeforeItsLastStage() async throws {
        let server = try TestServer.answering()
        let (report, _, _) = try await dhttp.load(server.url(), "--rate 20,0 --duration 0.1,1")
        #expect(report.runs[0].endedAt <= LoadClock.now)
    }

    @Test func inspectSearchesBeyondWhatItHashes() async throws {
        let server = try TestServer.answering { _ in Answer(body: [UInt8](repeating: 0, count: 5 << 20) + "END".bytes) }
        #expect(
            try await dhttp.run(["inspect", server.url(), "--ip", "127.0.0.1", "--expect-body", "END"]).status == 0)
    }

    @Test func aTimelineWhoseSlotsAddUpToTooMuchIsUnsound() {
        let slot = Timeline.Slot(successes: LoadReport.largestCount)
        #expect(Timeline(slots: [slot]).isSound)
        #expect(!Timeline(slots: [slot, slot]).isSound)
    }

    @Test func aFamilyThatCannotBeUsedIsLeftOut() async throws {
        let server = try TestServer.answering(port: freePort())
        let resolver = try TestServer.answering(tls: nil) { _ in
            Answer(body: #"{"host":"a.example.test","ips":["127.0.0.1"],"ipsv6":["::1"],"ttl":60}"#)
        }
        let flags =
            "-n 6 --no-system-dns --httpdns alibaba-v1 --httpdns-account 1 --httpdns-endpoint \(resolver.url(host: "127.0.0.1"))"
        let (report, _, _) = try await dhttp.load(server.url(), flags, ip: nil)
        #expect(report.total.successes == 6)
        #expect(
            Assessment(of: report).findings.first?.hasPrefix("a.example.test's IPv6 addresses were left out") == true)
    }

    @Test func everyHopCounts() async throws {
        let other = try TestServer.answering(tls: nil)
        let server = try TestServer.answering(tls: nil) { _ in
            Answer(status: 302, headers: ["Location": other.url()], body: noise(500))
        }
        let (report, _, _) = try await dhttp.load(server.url(), "-n 4 -c 1 -L")
        #expect(report.total.connections == ["HTTP/1.1": 2])
        #expect(report.total.bytesReceived > 2000)
        #expect(report.phases.earlierHops.count == 4)
    }

    @Test func aCertificateThatEndsSoonIsToldAndCanBeAGate() async throws {
        let server = try TestServer.presenting(TestCertificate(names: ["a.example.test"], validity: -3600..<86400))
        let arguments = ["inspect", server.url(), "--ip", "127.0.0.1"]
        let told = try await dhttp.run(arguments)
        #expect(told.text.contains("its certificate ends in 23 hours"))
        #expect(told.status == 0)
        let gated = try await dhttp.run(
            arguments + ["--expires-within", "2", "--repeat", "2", "--interval", "0", "--format", "json"])
        #expect(gated.text.ranges(of: #""code":"expiring""#).count == 2)
        #expect(gated.status == 99)
    }

    @Test(.needs("nginx")) func anAddressThatWantsAClientCertificateIsTold() async throws {
        let nginx = try await Daemon.nginx(extra: "ssl_verify_client on; ssl_client_certificate ca.pem;")
        let arguments = ["inspect", nginx.url("/name"), "--ip", "127.0.0.1"]
        #expect(try await dhttp.run(arguments).status == 58)
        #expect(try await dhttp.run(arguments + ["--connect-only"]).text.contains("asks for a client certificate"))
    }
}

import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct MonitorTests {
    let dhttp = CommandRunner()

    private func metrics(_ words: String...) async throws -> (series: [String: String], status: Int32) {
        let result = try await dhttp.run(["inspect", "--format", "prometheus", "--no-system-dns"] + words)
        try #require(result.errors == "")
        let pairs = result.text.matches(of: /\ndhttp_inspect_(.*) (\S+)/).map { (String($0.1), String($0.2)) }
        return (Dictionary(pairs) { _, _ in "twice" }, result.status)
    }

    private func targets(_ lines: String...) throws -> String {
        try dhttp.scratch.write("targets", lines.joined(separator: "\n"))
    }

    /// The one block of the manual's page in that language.
    private func manual(_ language: String) throws -> String {
        let page = try String(contentsOfFile: fixturePath("../../docs/monitor.md"), encoding: .utf8)
        let blocks = page.components(separatedBy: "```").filter { $0.hasPrefix(language + "\n") }
        try #require(blocks.count == 1)
        return String(blocks[0].dropFirst(language.count + 1))
    }

    @Test func eachTargetHasItsOwnRequestAndChecks() async throws {
        let server = try TestServer.answering(.http2) { Answer($0.method == "PUT" ? 401 : 200, body: "well") }
        let file = try targets(
            #"{"name": "closed", "method": "PUT", "headers": {"X": "{{1}}"}, "body": {"a": 1}, "expectStatus": 401}"#,
            #"{"name": "text", "url": "/hush?hush", "expectBody": "ill"}"#,
            #"{"name": "soon", "expiresWithin": 99999}"#,
            #"{"name": "gone", "url": "https://gone.test/"}"#)
        let (series, status) = try await metrics(
            server.url(), "--targets", file, "--resolve", "a.example.test:\(server.port):127.0.0.1")
        #expect(status == 22)
        #expect(
            ["closed", "text", "soon", "gone"].map { series["success{target=\"\($0)\"}"] } == ["1", "0", "0", "0"])
        #expect(series[#"fault_info{target="soon",address="127.0.0.1",code="expiring"}"#] == "1")
        #expect(series[#"protocol_info{target="closed",address="127.0.0.1",protocol="HTTP/2"}"#] == "1")
        #expect(!series.keys.contains { $0.contains("hush") })
        let put = try #require(server.requests.first { $0.method == "PUT" })
        #expect([put.headers["x"], put.body.text] == ["{{1}}", #"{"a":1}"#])
    }

    @Test func seriesDoNotDependOnTheOrderOfURLsAndHoldNoSecret() async throws {
        let server = try TestServer.answering(tls: nil) {
            Answer(
                $0.target.hasSuffix("1") ? 200 : 204,
                [
                    "Set-Cookie": "a=hush", "Location": "/?key=hush", "X": "build #42", "Y": "/#id=hush",
                    "Link": "<//a.test/>,<//u:hush@b.test/>",
                ])
        }
        let urls = [1, 2].map { "http://u:hush@127.0.0.1:\(server.port)/?key=hush\($0)" }
        var statuses: [[String: String]] = []
        for urls in [urls, urls.reversed()] {
            let series = try await metrics(urls[0], urls[1], "--show-header", "set-cookie,location,x,y,link").series
            #expect(!series.contains { $0.contains("hush") || $1 == "twice" })
            #expect(series.keys.contains { $0.hasSuffix(#"header="x",value="build #42"}"#) })
            statuses.append(series.filter { $0.key.hasPrefix("status_code") })
        }
        #expect(statuses[0].values.sorted() == ["200", "204"])
        #expect(statuses[0] == statuses[1])
    }

    @Test(.needsLoopbackAddresses, arguments: [["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]])
    func theExitCodeDoesNotDependOnTheOrderOfAnAnswer(addresses: [String]) async throws {
        let server = try TestServer.answering(tls: nil, port: freePort()) { _ in Answer(500) }
        let service = try TestServer.answering(tls: nil) { _ in
            Answer(body: #"{"host":"a.example.test","ips":\#(addresses),"ttl":60}"#)
        }
        let (series, status) = try await metrics(
            server.url(), "--httpdns", "alibaba-v1", "--httpdns-account", "1", "--httpdns-endpoint",
            service.url(host: "127.0.0.1"))
        #expect(status == 22)
        #expect(series.keys.count { $0.hasPrefix("fault_info") } == 2)
        #expect(series.keys.count { $0.hasPrefix("lookup_seconds") && $0.contains(#"resolver="alibaba-v1""#) } == 1)
    }

    @Test(.needsLoopbackAddresses) func aRedirectWithinTheHostStaysAtItsAddress() async throws {
        let first = try TestServer.answering(port: freePort())
        let second = try TestServer.answering(address: .loopback(2), port: first.port) { _ in Answer(503) }
        let location = first.url()
        let plain = try TestServer.answering(tls: nil, port: freePort()) { _ in .redirect(to: location) }
        let other = try TestServer.answering(tls: nil, address: .loopback(2), port: plain.port) { _ in
            .redirect(to: location)
        }
        let file = try targets(#"{"name": "on", "followRedirects": true}"#, #"{"name": "off"}"#)
        let series = try await metrics(plain.url(), "--targets", file, "--ip", "127.0.0.1,127.0.0.2").series
        func values(_ metric: String, of target: String) -> [String?] {
            [1, 2].map { series["\(metric){target=\"\(target)\",address=\"127.0.0.\($0)\"}"] }
        }
        #expect(values("status_code", of: "on") == ["200", "503"])
        #expect(values("status_code", of: "off") == ["302", "302"])
        #expect(values("redirects", of: "on") == ["1", "1"])
        #expect(!values("certificate_left_seconds", of: "on").contains(nil))
        #expect([first, second, other].map(\.requests.count) == [1, 1, 2])
    }

    @Test func aRedirectToAnotherHostUsesTheGivenResolversAndCarriesNoCredentials() async throws {
        let elsewhere = try TestServer.answering(tls: nil)
        let location = elsewhere.url(host: "b.example.test")
        let server = try TestServer.answering(tls: nil) { _ in .redirect(to: location) }
        let service = try TestServer.answering(tls: nil) { _ in
            Answer(body: #"{"host":"b.example.test","ips":["127.0.0.1"],"ttl":60}"#)
        }
        let result = try await metrics(
            server.url(host: "127.0.0.1"), "-L", "--oauth2-bearer", "hush", "--httpdns", "alibaba-v1",
            "--httpdns-account", "1", "--httpdns-endpoint", service.url(host: "127.0.0.1"))
        #expect(result.status == 0)
        #expect(elsewhere.requests.map { $0.headers["authorization"] } == [nil])
    }

    @Test(arguments: [("/", 47), ("ftp://a.test/", 1), ("http://gone.test/", 6), ("https://a.test/", 1)])
    func aBadRedirectIsAFaultAndEndsNoMonitor(location: String, status: Int32) async throws {
        let server = try TestServer.answering(tls: nil) { _ in .redirect(to: location) }
        let result = try await metrics(
            server.url(host: "127.0.0.1"), "-L", "--max-redirs", "2", "--proto-redir", "=http")
        #expect(result.status == status)
        #expect(result.series.keys.count { $0.hasPrefix("fault_info") } == 1)
    }

    @Test(.needs("promtool")) func theManualsAlertsFire() async throws {
        try dhttp.scratch.write("rules.yml", manual("yaml"))
        let cases = try String(contentsOfFile: fixturePath("monitor-alerts.yml"), encoding: .utf8)
        let result = try await Program("promtool").run(["test", "rules", dhttp.scratch.write("cases.yml", cases)])
        #expect(result.status == 0, "\(result.text)\(result.errors)")
    }

    /// The monitor runs with the command line of the manual's unit, and Prometheus with the manual's rules.
    @Test(.needsLoopbackAddresses, .needs("prometheus", "prometheus-node-exporter")) func prometheusScrapesIt()
        async throws
    {
        let server = try TestServer.presenting(TestCertificate(names: ["a.example.test"], validity: -3600..<86400))
        let file = try targets(#"{"name": "a \"b\"", "url": "\#(server.url())", "followRedirects": true}"#)
        let line = try #require(manual("ini").replacing("\\\n", with: "").firstMatch(of: /ExecStart=\S+ (.*)/)).1
        let words = line.split(separator: " ").map {
            $0.hasSuffix(".jsonl") ? file : $0.hasSuffix(".prom") ? dhttp.scratch["dhttp.prom"] : String($0)
        }
        let monitor = try Program.dhttp.start(
            words + [
                "--cacert", dhttp.scratch.write("ca.pem", TestCertificate.root.pem), "--show-header", "content-length",
            ]
                + ["--ip", "127.0.0.1,127.0.0.250", "--no-system-dns"], in: dhttp.scratch)
        let exporter = try await Daemon("prometheus-node-exporter") { _, port in
            [
                "--web.listen-address=127.0.0.1:\(port)", "--collector.disable-defaults", "--collector.textfile",
                "--collector.textfile.directory=\(dhttp.scratch.path)",
            ]
        }
        let prometheus = try await Daemon("prometheus") { scratch, port in
            let configuration = """
                global: {scrape_interval: 200ms, evaluation_interval: 200ms}
                rule_files: [\(try scratch.write("rules.yml", manual("yaml")))]
                scrape_configs: [{job_name: node, static_configs: [{targets: ["127.0.0.1:\(exporter.port)"]}]}]
                """
            return [
                "--web.listen-address=127.0.0.1:\(port)", "--storage.tsdb.path=\(scratch["data"])",
                "--config.file=\(try scratch.write("prometheus.yml", configuration))",
            ]
        }
        func query(_ text: String) async throws -> String {
            try await dhttp.run([
                "-G", "--data-urlencode", "query=" + text, "http://127.0.0.1:\(prometheus.port)/api/v1/query",
            ]).text
        }
        try await poll { try await query(#"count(ALERTS{target="a \"b\""}) == 2"#).contains(#""value""#) }
        let alerts = try await query("ALERTS").matches(of: /"address":"(.*?)","alertname":"(\w+)"/).map {
            "\($0.2) \($0.1)"
        }
        #expect(alerts.sorted() == ["AddressBad 127.0.0.250", "CertificateEndsSoon 127.0.0.1"])
        #expect(try await query("time() - dhttp_inspect_timestamp_seconds < 120").contains(#""value""#))
        #expect(try await query("node_textfile_scrape_error == 0").contains(#""value""#))
        let written = try dhttp.scratch.read("dhttp.prom").text.matches(of: /# TYPE dhttp_inspect_(\w+)/).map(\.1)
        let page = try String(contentsOfFile: fixturePath("../../docs/monitor.md"), encoding: .utf8)
        #expect(written.filter { !page.contains("`\($0)`") } == [])
        withExtendedLifetime((monitor, exporter, server)) {}
    }
}

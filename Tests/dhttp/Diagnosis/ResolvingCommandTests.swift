import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct ResolvingCommandTests {
    let runner = CommandRunner()
    let server = try! TestServer.answering(.http2, port: freePort())

    func dhttp(_ arguments: [String], secret: String = AlibabaStandIn.secret, key: String = "") async throws
        -> Program.Result
    {
        try await runner.run(
            arguments + ["--no-system-dns"], environment: ["DHTTP_HTTPDNS_SECRET": secret, "DHTTP_HTTPDNS_KEY": key])
    }

    func flags(_ service: TestServer, _ name: String = "alibaba", account: String = "100000") -> [String] {
        ["--httpdns", name, "--httpdns-account", account, "--httpdns-endpoint", service.origin]
    }

    func json(_ result: Program.Result, _ member: String) throws -> [[String: Any]] {
        let object = try JSONSerialization.jsonObject(with: Data(result.output)) as? [String: Any]
        return try #require(object?[member] as? [[String: Any]])
    }

    @Test(arguments: [
        ("alibaba", AlibabaStandIn.secret + "\r\n", ""), ("alibaba", AlibabaStandIn.secret, AlibabaStandIn.key),
        ("alibaba-v1", AlibabaStandIn.secret, ""), ("tencent", TencentStandIn.token, ""),
        ("tencent-aes", TencentStandIn.aesKey, ""), ("tencent-des", TencentStandIn.desKey, ""),
    ])
    func aTransferUsesEachService(name: String, secret: String, key: String) async throws {
        let isTencent = name.hasPrefix("tencent")
        let service = try isTencent ? TestServer.service(TencentStandIn.answer) : .service(AlibabaStandIn().answer)
        let arguments = flags(service, name, account: isTencent ? "42" : "100000") + ["-v", server.url()]
        let result = try await dhttp(arguments, secret: secret, key: key)
        #expect(result.text == "ok")
        #expect(result.errors.contains("an address from \(isTencent ? "tencent" : name)"))
        #expect(!result.errors.contains(secret.prefix(5)))
        #expect(service.requests.map { $0.target.contains("enc=") } == [!key.isEmpty])
    }

    @Test(.needs("unbound")) func resolveShowsEveryResolverInOrder() async throws {
        let (plain, secure) = (try await Daemon.unbound(), try await Daemon.unbound(overHTTPS: true))
        let (service, doh) = (try TestServer.service(AlibabaStandIn().answer), "dns.example.test:\(secure.port)")
        let arguments =
            [
                "resolve", "B.example.test", "--dns-servers", "127.0.0.1:\(plain.port)", "--doh-url",
                "https://\(doh)/dns-query",
            ]
            + ["--resolve", "\(doh):127.0.0.1"] + flags(service)
        let rows = try json(await dhttp(arguments + ["--format", "json"], secret: "00"), "resolvers")
        #expect(rows.map { $0["resolver"] as? String } == ["alibaba", "doh \(doh)", "dns 127.0.0.1:\(plain.port)"])
        #expect(rows.map { $0["addresses"] as? [String] } == [[], ["127.0.0.1", "::1"], ["127.0.0.1", "::1"]])
        #expect(rows.map { $0["ttl"] as? Int } == [nil, 30, 30])
        #expect(rows.allSatisfy { $0["latency"] is Double })
        #expect((rows[0]["error"] as? String)?.contains("InvalidSignature") == true)

        let text = try await dhttp(arguments + ["-4"])
        #expect(text.status == 0)
        #expect(text.text.contains("57 s"))
        #expect(text.text.contains("127.0.0.1 (through edge.example.test, a.example.test)"))
        let missing = try await dhttp(["resolve", "missing.example.test", "--dns-servers", "127.0.0.1:\(plain.port)"])
        #expect(missing.status == 6)
        #expect(missing.text.contains("no addresses"))
        withExtendedLifetime((plain, secure, service)) {}
    }

    @Test(.needs("unbound")) func connectToLeavesAResolverItsGivenAddress() async throws {
        let secure = try await Daemon.unbound(overHTTPS: true)
        let doh = "dns.example.test:\(secure.port)"
        let result = try await dhttp([
            "resolve", "other.example.test", "--connect-to", "::a.example.test:", "--doh-url",
            "https://\(doh)/dns-query", "--resolve", "\(doh):127.0.0.1", "--format", "json",
        ])
        #expect(try json(result, "resolvers").map { $0["addresses"] as? [String] } == [["127.0.0.1", "::1"]])
        withExtendedLifetime(secure) {}
    }

    @Test(arguments: [[], ["resolve"]]) func answersAreKeptBetweenRuns(subcommand: [String]) async throws {
        let service = try TestServer.service(AlibabaStandIn().answer)
        let arguments = flags(service) + ["--dns-cache", runner.scratch["cache"], server.url()]
        #expect(try await dhttp(subcommand + arguments).status == 0)
        service.listener.stop()
        #expect(try await dhttp(arguments).text == "ok")
        try runner.scratch.write("cache", #"{"format":"direct-http-dns","answers":["#)
        let damaged = try await dhttp(arguments)
        #expect(damaged.status == 6)
        #expect(damaged.errors.contains("is damaged"))
    }

    @Test(.needsLoopbackAddresses, .needs("unbound")) func everyServerIsAskedAndDisagreementIsShown() async throws {
        let honest = try await Daemon.unbound()
        let hijacked = try await Daemon("unbound") { scratch, port in
            let settings = """
                server:
                    interface: 127.0.0.1@\(port)
                    chroot: ""
                    username: ""
                    pidfile: ""
                    local-zone: "." static
                    local-data: "a.example.test. 60 A 127.0.0.2"
                """
            return ["-d", "-c", try scratch.write("unbound.conf", settings)]
        }
        let servers = [honest, hijacked].map { "127.0.0.1:\($0.port)" }
        let inspected = try await dhttp([
            "inspect", server.url(), "-4", "--dns-servers", servers.joined(separator: ","),
        ])
        #expect(inspected.text.contains("127.0.0.2, from dns \(servers[1]), is bad"))
        #expect(inspected.text.contains("The resolvers disagree"))
        let resolved = try await dhttp(
            ["resolve", "a.example.test", "--format=json"] + servers.map { "--dns-servers=" + $0 })
        #expect(try json(resolved, "resolvers").count == 2)
        #expect(resolved.text.contains(#""agree":false"#))
        withExtendedLifetime((honest, hijacked)) {}
    }

    @Test(.needsLoopbackAddresses) func inspectExplainsEveryAddress() async throws {
        let fallback = TestCertificate(names: ["default.test"])
        let bySNI = try TestServer.answering(
            tls: ServerTLS(certificate: fallback, byName: ["a.example.test": .server]), address: .loopback(4),
            port: server.port)
        let impostor = try TestServer.impostor(at: .loopback(2), port: server.port)
        let service = try TestServer.service(
            AlibabaStandIn(ipv4: ["127.0.0.2", "127.0.0.1", "127.0.0.3"], ipv6: []).answer)
        let arguments = ["inspect", server.url(), "--ip", "127.0.0.4,127.0.0.1", "--connect-only"] + flags(service)

        let result = try await dhttp(arguments + ["--format", "json"])
        let rows = try json(result, "addresses")
        #expect(result.status == 60)
        #expect(rows.map { $0["address"] as? String } == ["127.0.0.4", "127.0.0.1", "127.0.0.2", "127.0.0.3"])
        #expect(
            rows.map { $0["resolvers"] as? [String] } == [["given"], ["given", "alibaba"], ["alibaba"], ["alibaba"]])
        let codes = rows.map { ($0["error"] as? [String: String])?["code"] }
        #expect(codes == [nil, nil, "certificateNameMismatch", "connectFailed"])
        #expect(rows.map { $0["without_sni"] as? String } == ["different", "same", "same", nil])
        #expect(rows.map { $0["alpn"] as? String } == ["http/1.1", "h2", "http/1.1", nil])
        #expect(rows.map { $0["scts"] as? Int } == [0, 0, 0, nil])
        #expect(rows[1]["staple"] as? Bool == false)
        let certificates = rows.map { $0["certificate"] as? [String: Any] }
        #expect(certificates[2]?["names"] as? [String] == ["portal.test"])

        let text = try await dhttp(arguments).text.replacing(/\s+/, with: " ")
        let pin = try #require(certificates[1]?["pin"] as? String)
        for part in [
            "Good for a.example.test: 127.0.0.4, 127.0.0.1.", "127.0.0.2, from alibaba, is bad", "hijacked",
            "CN=portal.test",
            "no firewall", "only with SNI", "TLSv1.3", pin,
        ] {
            #expect(text.contains(part), "\(part) in \(text)")
        }
        #expect([server, bySNI].allSatisfy { $0.requests.isEmpty })
        #expect(
            try await dhttp(["inspect", server.url(), "--ip", "127.0.0.4,127.0.0.2", "--pinnedpubkey", pin]).status
                == 60)
        #expect([bySNI, impostor].map(\.requests.count) == [1, 0])
        withExtendedLifetime(service) {}
    }

    @Test func inspectGivesTheCommandsAdviceWhenNoAddressIsGood() async throws {
        let selfSigned = try TestServer.answering(
            tls: ServerTLS(certificate: TestCertificate(names: ["a.example.test"], issuer: nil)))
        let result = try await dhttp(["inspect", selfSigned.url(), "--ip", "127.0.0.1"])
        #expect(result.status == 60)
        #expect(result.text.contains("No address is good"))
        #expect(result.text.contains("\n  If you trust the issuer, give its certificate with --cacert."))
        #expect(try await dhttp(["inspect", selfSigned.url()]).status == 6)
        #expect(selfSigned.requests.isEmpty)
    }

    @Test(arguments: [
        ["resolve"], ["inspect"], ["resolve", "a.test", "--format", "xml"],
        ["--httpdns", "other", "a.test"],
        ["--httpdns-endpoint", "http://127.0.0.1:1", "a.test"], ["--dns-servers", "dns.test", "a.test"],
        ["--httpdns", "alibaba", "--httpdns-endpoint", "http://127.0.0.1:1", "a.test"],
        ["--httpdns", "tencent", "--httpdns-endpoint", "http://127.0.0.1:1", "a.test"],
        ["--doh-url", "http://127.0.0.1:1/", "a.test"], ["inspect", "127.0.0.1:1", "--sni", "a b"],
    ])
    func misuseExitsWithTwo(arguments: [String]) async throws {
        let result = try await dhttp(arguments, secret: "")
        #expect(result.status == 2)
        #expect(result.errors.hasPrefix("dhttp: (2) "))
    }

    @Test func theHelpListsTheSubcommandsAndEachHasItsOwn() async throws {
        let (general, own) = (try await dhttp(["--help"]).text, try await dhttp(["inspect", "--help"]).text)
        #expect(general.contains("dhttp resolve [flags] NAME"))
        #expect(!general.contains("--format text"))
        #expect(own.hasPrefix("Usage: dhttp inspect [flags] URL"))
        #expect(own.contains("--format text"))
    }
}

import DirectHTTP
import Foundation
import Testing

@testable import dhttp

/// An application that gives each login a new token and cookie, and notes every request that has the wrong ones.
private final class Shop: Sendable {
    struct Books: Sendable {
        /// By user: the number of the last login.
        var sessions: [String: Int] = [:]
        var logins = 0
        var strays: [String] = []
    }

    let books = Watched(Books())

    @Sendable func answer(_ request: ReceivedRequest) throws -> Answer {
        guard request.target != "/login" else { return try logIn(request) }
        let user = request.headers["x-user"] ?? ""
        return books.update { books in
            let session = books.sessions[user] ?? -1
            let expected = [
                "Bearer t\(session)", "sid=c\(session)", request.method == "GET" ? "/me" : "/cart/k\(session)",
            ]
            let sent = [request.headers["authorization"], request.headers["cookie"], request.target]
            if sent != expected { books.strays.append("\(user): \(sent)") }
            return Answer(200, user == "cartless" ? [:] : ["X-Cart": "k\(session)"])
        }
    }

    private func logIn(_ request: ReceivedRequest) throws -> Answer {
        let form = try JSONDecoder().decode([String: String].self, from: Data(request.body))
        let user = form["user"] ?? ""
        guard form["password"] == "\"" + user else { return Answer(401) }
        return books.update { books in
            if let cookie = request.headers["cookie"] { books.strays.append("\(user) logs in with \(cookie)") }
            books.logins += 1
            books.sessions[user] = books.logins
            return Answer(
                200, ["Set-Cookie": "sid=c\(books.logins); Secure"], body: #"{"auth": {"token": "t\#(books.logins)"}}"#)
        }
    }
}

@Suite(.takesTurns) struct VirtualUserTests {
    let dhttp = CommandRunner()

    private func steps(_ lines: String...) throws -> String {
        "--steps " + (try dhttp.scratch.write("steps", lines.joined(separator: "\n")))
    }

    @Test(
        .needsLoopbackAddresses, .needs("nginx"),
        arguments: ["--http1.1 -c 8 -t 2", "-c 2 -m 4", "-c 8 --rate 200 --grace 30"])
    func everyCountAgreesWithTheLogsAndNoUserHasAnothersLogin(flags: String) async throws {
        let shop = Shop()
        let application = try TestServer.answering(tls: nil, shop.answer)
        let nginx = try await Daemon("nginx") { scratch, port in
            let site = """
                log_format counts '$server_addr:$server_port $request_method $status $http_x_user';
                access_log \(scratch["log"]) counts;
                server {
                    listen 127.0.0.1:\(port) ssl http2; listen 127.0.0.2:\(port) ssl http2;
                    ssl_certificate \(try scratch.write("pem", TestCertificate.server.pem));
                    ssl_certificate_key \(try scratch.write("key", TestCertificate.server.keyPEM));
                    location / { proxy_pass http://127.0.0.1:\(application.port); proxy_http_version 1.1; }
                }
                """
            return try Daemon.nginxArguments(in: scratch, http: site)
        }
        let users = ["locked", "cartless", "c", "d", "e", "f", "g", "h"]
        let rows = try dhttp.scratch.write(
            "rows", "user,password\n" + users.map { "\($0),\"\"\"\($0 == "locked" ? "" : $0)\"\n" }.joined())
        let file = try steps(
            #"{"name": "login", "url": "/login", "body": {"user": "{{user}}", "password": "{{password}}"}, "capture": {"token": "/auth/token"}}"#,
            #"{"name": "me", "url": "/me", "headers": {"Authorization": "Bearer {{token}}"}, "capture": {"cart": "header:X-Cart"}, "pause": "0..5ms"}"#,
            #"{"name": "buy", "method": "PUT", "url": "/cart/{{cart}}", "headers": {"Authorization": "Bearer {{token}}"}}"#
        )
        let (report, status, _) = try await dhttp.load(
            nginx.url("/"), "-n 80 \(file) --rows \(rows) -H X-User:{{user}} \(flags)", ip: "127.0.0.1,127.0.0.2")
        func log() throws -> [[String]] {
            try nginx.scratch.read("log").text.split(separator: "\n").map { $0.components(separatedBy: " ") }
        }
        try await poll { try log().count >= report.scheduled }
        let lines = try log()
        #expect(status == 0)
        #expect(shop.books.value.strays == [])
        #expect(lines.count == report.scheduled)
        #expect(application.requests.count == report.scheduled)
        for (address, tally) in report.addresses {
            #expect(
                tally.statuses
                    == Dictionary(grouping: lines.filter { $0[0] == address }) { Int($0[2])! }.mapValues(\.count))
        }
        let byMethod = ["login": "POST", "me": "GET", "buy": "PUT"].mapValues { method in
            lines.count { $0[1] == method }
        }
        #expect(report.requests.mapValues(\.outcomes) == byMethod)
        let failures = ["locked", "cartless"].map { user in lines.count { $0[1] == "POST" && $0[3] == user } }
        #expect(failures.allSatisfy { $0 > 0 })
        #expect(report.requests.mapValues(\.failures) == ["login": failures[0], "me": failures[1], "buy": 0])
        let rounds = try #require(report.rounds)
        #expect(
            [rounds.scheduled, rounds.completed, rounds.failed] == [80, byMethod["buy"], failures[0] + failures[1]])
        let addresses = Dictionary(grouping: lines) { $0[3] }.mapValues { Set($0.map { $0[0] }).count }
        #expect(addresses == Dictionary(uniqueKeysWithValues: users.map { ($0, 1) }))
    }

    @Test func aCapturedValueStaysText() async throws {
        let value = "a/b?c=\"é\"&{{v}}\\"
        let server = try TestServer.answering(tls: nil) { _ in Answer(body: try ["v": value].jsonText()) }
        let file = try steps(
            #"{"name": "a", "capture": {"V": "/v"}}"#,
            #"{"name": "b", "url": "/{{v}}", "headers": {"X": "{{ v }}"}, "body": {"v": "{{v}}"}}"#)
        _ = try await dhttp.load(server.url(), "-n 1 " + file)
        let sent = server.requests[1]
        #expect(sent.target == "/a%2Fb%3Fc%3D%22%C3%A9%22%26%7B%7Bv%7D%7D%5C")
        #expect(sent.headers["x"] == value)
        #expect(try JSONDecoder().decode([String: String].self, from: Data(sent.body)) == ["v": value])
    }

    @Test(arguments: [
        ("<html>", 0, "needs a body of JSON"), ("{}", 0, "is not in the body"), (#"{"v":null}"#, 0, "is null"),
        (#"{"v":"hush\r\nEvil: 1"}"#, 0, "would break a header"), (#"{"v":".."}"#, 0, "another path"),
        (#"{"v":""}"#, 0, "is empty"), (#"{"v":"hush_"}"#, 16 << 10, "is over 16 KiB"),
        (#"{"v":"hush","w":"_"}"#, 4 << 20, "at most 4 MiB"),
    ])
    func aFailedCaptureEndsItsRoundAndCountsOnce(body: String, padding: Int, problem: String) async throws {
        let body = body.components(separatedBy: "_").joined(separator: String(repeating: " ", count: padding))
        let server = try TestServer.answering(tls: nil) { _ in Answer(body: body) }
        let file = try steps(
            #"{"name": "a", "capture": {"v": "/v"}}"#, #"{"name": "b", "url": "/{{v}}", "headers": {"X": "{{v}}"}}"#)
        let (report, status, _) = try await dhttp.load(server.url(), "-n 2 " + file)
        #expect(status == 22)
        #expect(server.requests.count == 2)
        #expect(report.requests.mapValues(\.failures) == ["a": 2, "b": 0])
        #expect(report.rounds?.failed == 2)
        #expect(report.total.failedCaptures?.map { $0.contains(problem) && $1 == 2 } == [true])
        #expect(try !report.json.contains("hush"))
    }

    @Test func aValueThatTheClientRefusesDoesNotEndTheRun() async throws {
        let server = try TestServer.answering(tls: nil) { _ in Answer(body: #""many""#) }
        let file = try steps(
            #"{"name": "a", "capture": {"n": ""}}"#,
            #"{"name": "b", "headers": {"Content-Length": "{{n}}"}, "body": "x"}"#)
        let (report, _, _) = try await dhttp.load(server.url(), "-n 3 -c 1 " + file)
        #expect(report.requests["b"]?.errors["invalidRequest"]?.count == 3)
    }

    @Test func aRedirectThatTheClientRefusesDoesNotEndTheRun() async throws {
        let server = try TestServer.answering(tls: nil) {
            Answer(302, ["Location": "http://u%3a:p@\($0.headers["host"] ?? "")/"])
        }
        let (report, _, _) = try await dhttp.load(server.url(), "-n 3 -c 1 -L")
        #expect(report.total.errors["invalidRequest"]?.count == 3)
    }

    @Test func aStepAfterTheRampsEndCountsForItsCapacity() async throws {
        let server = try TestServer.answering(tls: nil) { Answer($0.target == "/b" ? 500 : 200) }
        let file = try steps(#"{"name": "a", "pause": "600ms"}"#, #"{"name": "b", "url": "/b"}"#)
        let (report, _, _) = try await dhttp.load(server.url(), "--rate 0..80 --duration 0.5 --grace 30 -c 20 " + file)
        let capacity = try #require(Capacity(of: report, by: [.latency(percent: 99, limit: 600_000_000)]))
        #expect(capacity.all.rate == nil)
    }

    @Test func aRoundOfTheWarmUpEndsWithIt() async throws {
        let answers = Watched(200)
        let server = try TestServer.answering(tls: nil) { _ in Answer(answers.update { exchange(&$0, with: 500) }) }
        let file = try steps(#"{"name": "a", "pause": "5s"}"#, #"{"name": "b"}"#)
        _ = try await dhttp.load(server.url(), "-c 1 -n 1 --warm-up 1 " + file)
        // A warm-up round that went on to its second step would make it three.
        #expect(server.requests.count == 2)
    }

    @Test func eachRoundStartsFromTheCookieFileAndALaterCaptureHolds() async throws {
        let server = try TestServer.answering(tls: nil) { request in
            request.target == "/1"
                ? Answer(302, ["Location": "/to", "Set-Cookie": "new=1"]) : Answer(200, ["X": request.target])
        }
        let jar = try dhttp.scratch.write("jar", "a.example.test\tFALSE\t/\tFALSE\t0\told\t1\n")
        let file = try steps(
            #"{"name": "a", "url": "/1", "capture": {"x": "header:x"}}"#,
            #"{"name": "b", "url": "/2?{{x}}", "capture": {"x": "header:x"}}"#, #"{"name": "c", "url": "/3?{{x}}"}"#)
        _ = try await dhttp.load(server.url(), "-n 2 -c 1 -L -b \(jar) " + file)
        let round = ["/1 old=1", "/to old=1; new=1", "/2?%2Fto old=1; new=1", "/3?%2F2%3F%252Fto old=1; new=1"]
        #expect(server.requests.map { "\($0.target) \($0.headers["cookie"] ?? "")" } == round + round)
    }

    @Test func aPauseIsNoLatencyAndTheLastIsNotWaitedFor() async throws {
        let server = try TestServer.answering(tls: nil)
        let file = try steps(#"{"name": "a", "pause": "300ms"}"#, #"{"name": "b", "pause": "1h"}"#)
        let (report, _, _) = try await dhttp.load(server.url(), "-n 1 -c 1 " + file)
        #expect(report.rounds?.completed == 1)
        #expect(report.endedAt - report.startedAt >= 300_000 + report.total.latency.sum)
    }

    @Test func roundsWithoutAFreeUserCountOnce() async throws {
        let server = try TestServer.answering(tls: nil)
        let file = try steps(#"{"name": "a"}"#, #"{"name": "b", "pause": "1h"}"#)
        let (report, status, errors) = try await dhttp.load(
            server.url(), "--rate 100 --duration 0.1 --grace 2 -c 2 --min-rate 21 " + file)
        #expect(report.rounds.map { [$0.scheduled, $0.completed, $0.failed] } == [10, 2, 8])
        #expect(report.requests.mapValues(\.unsent) == ["a": 8, "b": 0])
        #expect(status == 99)
        #expect(errors.contains("rounds/s"))
    }

    @Test func aSignalEndsAPause() async throws {
        let server = try TestServer.answering(tls: nil)
        _ = try steps(#"{"name": "a", "pause": "1h"}"#, #"{"name": "b"}"#)
        let child = try Program.dhttp.start(
            ["load", server.url(), "--ip", "127.0.0.1", "-c", "2", "--steps", dhttp.scratch["steps"], "-o", "-"],
            in: dhttp.scratch)
        try await server.waitForRequests(2)
        kill(child.id, SIGINT)
        #expect(try await onThread { child.wait() } == 130)
        let rounds = try LoadReport(json: dhttp.scratch.read("out").text).rounds
        #expect(rounds.map { [$0.scheduled, $0.completed, $0.failed] } == [2, 0, 0])
    }

    @Test func noTwoUsersShareARow() async throws {
        let server = try TestServer.answering(tls: nil)
        let flags =
            try steps(#"{"name": "a", "url": "/{{id}}"}"#) + " --rows " + dhttp.scratch.write("rows", "id\n1\n2\n3")
        let refused = try await dhttp.run(
            ["load", server.url(), "--ip", "127.0.0.1", "-c", "4"] + flags.components(separatedBy: " "))
        #expect(refused.errors.contains("4 users needs a row of its own"))
        #expect(server.connectionCount == 0)
        #expect(try await dhttp.load(server.url(), "-n 3 " + flags).report.runs[0].connections == 3)
    }

    @MainActor @Test func eachOpenedConnectionLetsMoreUsersSend() async {
        let slowStart = SlowStart(connections: 1, streams: 2)
        var entered = 0
        let users = (0..<6).map { _ in
            Task {
                await slowStart.enter()
                entered += 1
            }
        }
        func settled() async -> Int {
            for _ in 0..<20 { await Task.yield() }
            return entered
        }
        #expect(await settled() == 2)
        slowStart.leave(hasOpenedConnection: false)
        #expect(await settled() == 3)
        slowStart.leave(hasOpenedConnection: true)
        for user in users { await user.value }
        #expect(entered == 6)
    }

    @Test func aValueCannotBeUsedBeforeItsCapture() async throws {
        _ = try steps(#"{"name": "a", "url": "/{{t}}", "capture": {"t": "/t"}}"#)
        let result = try await dhttp("load", "http://a.test:\(freePort())", "--steps", dhttp.scratch["steps"])
        #expect(result.errors.contains("uses {{t}} before a step has captured it"))
    }
}

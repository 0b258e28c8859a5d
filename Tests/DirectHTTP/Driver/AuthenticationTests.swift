import DirectHTTP
import Testing

@Suite(.timeLimited) struct AuthenticationTests {
    let client = DirectClient.onManualClock()

    /// Checks a Digest answer for user `u` and password `p`. curl's answers pass it too.
    static func digestServer(_ wire: Wire = .http1, algorithm: String) throws -> TestServer {
        try TestServer.answering(wire) { request in
            let given =
                AuthenticationScheme.offered(in: ["WWW-Authenticate": request.headers["authorization"] ?? ""]).first?
                .parameters ?? [:]
            func hash(_ parts: String?...) -> String {
                String(
                    hex: (algorithm.hasPrefix("MD5") ? Digest.md5 : .sha256).hash(
                        parts.map { $0 ?? "" }.joined(separator: ":").utf8))
            }
            let secret =
                algorithm.hasSuffix("sess")
                ? hash(hash("u", "a \"b\"", "p"), "n", given["cnonce"]) : hash("u", "a \"b\"", "p")
            let expected = hash(secret, "n", given["nc"], given["cnonce"], "auth", hash(request.method, request.target))
            guard given["response"] != expected || given["opaque"] != "o" else {
                return Answer(body: "in " + request.body.text)
            }
            return Answer(
                401,
                [
                    "WWW-Authenticate":
                        #"Basic realm="x", Digest realm="a \"b\"", nonce="n", opaque="o", qop="auth-int, auth", algorithm=\#(algorithm)"#
                ])
        }
    }

    @Test func challengesAreToldApart() {
        let schemes = AuthenticationScheme.offered(in: [
            "WWW-Authenticate": #"Negotiate abc==, Newauth realm="a, b", type = 1,, BASIC Realm=c"#,
            "www-authenticate": "Bearer", "WWW-Authenticate": #"=, "x"#,
        ])
        #expect(schemes.map(\.name) == ["negotiate", "newauth", "basic", "bearer"])
        #expect(schemes[1].parameters == ["realm": "a, b", "type": "1"])
        #expect(schemes[2].realm == "c")
    }

    @Test func paddingIsToldFromAValueThatStartsWithAnEqualsSign() {
        let offer = #"A abc=, Digest nonce="=n", realm="", B abc==, C abc="#
        let schemes = AuthenticationScheme.offered(in: ["WWW-Authenticate": offer])
        #expect(schemes.map(\.parameters) == [[:], ["nonce": "=n", "realm": ""], [:], [:]])
    }

    /// The inputs and results are those of RFC 7616, section 3.9.1.
    @Test(arguments: [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ])
    func digestMatchesTheRFC(algorithm: String, response: String) throws {
        let offer =
            #"Digest realm="http-auth@example.org", qop="auth", algorithm=\#(algorithm), nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v""#
        let challenge = try #require(
            DigestChallenge.best(of: AuthenticationScheme.offered(in: ["WWW-Authenticate": offer])))
        let answer = challenge.answer(
            user: "Mufasa".bytes, password: "Circle of Life".bytes, method: .get, target: "/dir/index.html",
            clientNonce: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ"
        ) { String(hex: (algorithm == "MD5" ? Digest.md5 : .sha256).hash($0)) }
        #expect(answer.text.contains("response=\"\(response)\""))
    }

    @Test(arguments: Wire.allCases, ["MD5", "MD5-sess", "SHA-256"]) func digestIsAnsweredWithoutThePasswordTravelling(
        wire: Wire, algorithm: String
    ) async throws {
        let server = try Self.digestServer(wire, algorithm: algorithm)
        var request = try server.request("/x?y", method: .post, body: .text("body"))
        request.options.credentials = .digestOrBasic(user: "u", password: "p")
        #expect(try await client.send(request).text == "in body")
        request.options.credentials = .digest(user: "u", password: "wrong")
        #expect(try await client.send(request).status == 401)
        #expect(server.requests.map { $0.headers["authorization"]?.prefix(6) } == [nil, "Digest", nil, "Digest"])
        #expect(try await client.send(server.request(host: "u:p@a.example.test")).status == 200)
    }

    @Test(.takesTurns, .needs("curl"), arguments: ["MD5", "SHA-256"]) func theCommandAndCurlPassTheSameServer(
        algorithm: String
    )
        async throws
    {
        let (server, scratch) = (try Self.digestServer(algorithm: algorithm), try Scratch())
        let arguments = [
            "-s", "--digest", "-u", "u:p", "--cacert", try scratch.write("ca", TestCertificate.root.pem),
            "--connect-to", "::127.0.0.1:", server.url(),
        ]
        for program in [Program.dhttp, Program("curl")] { #expect(try await program.run(arguments).text == "in ") }
    }

    @Test func basicAndBearerGoAtOnceAndNeverAcrossOrigins() async throws {
        let other = try TestServer.answering { _ in Answer(401, ["WWW-Authenticate": "Basic"]) }
        let server = try TestServer.answering { _ in .redirect(to: other.url()) }
        let client = try DirectClient.onManualClock {
            try $0.routes.add(host: nil, addresses: [.loopback])
            $0.options.credentials = .basic(user: "é", password: "p:w")
            $0.options.challengeHandler = { _ in .basic(user: "from", password: "handler") }
        }
        #expect(try await client.send(server.request()).status == 401)
        #expect(try await client.send(server.request().with { $0.options.credentials = .bearer("t") }).status == 401)
        #expect(server.requests.map { $0.headers["authorization"] } == ["Basic w6k6cDp3", "Bearer t"])
        #expect(other.requests.map { $0.headers["authorization"] } == [nil, nil])
        #expect(!"\(client.configuration)".contains("p:w"))
    }

    @Test func theHandlerIsToldOfEarlierFailuresAndCannotLoopForEver() async throws {
        let counts = Watched<[Int]>([])
        let server = try TestServer.answering { request in
            guard request.headers["authorization"] == "Bearer 2" else {
                return Answer(401, ["WWW-Authenticate": "Bearer realm=api"], body: "no")
            }
            return request.target == "/" ? .redirect(to: "/next") : Answer()
        }
        var request = try server.request()
        request.options.challengeHandler = { challenge in
            counts.update { $0.append(challenge.previousFailureCount) }
            return challenge.schemes[0].realm == "api" ? .bearer("\(challenge.previousFailureCount)") : nil
        }
        #expect(try await client.send(request).status == 200)
        #expect(counts.value == [0, 1, 2])
        request.options.challengeHandler = { _ in nil }
        #expect(try await client.send(request).text == "no")
        request.options.challengeHandler = { _ in .bearer("never") }
        #expect(try await client.send(request).status == 401)
        request.options.totalTimeout = .milliseconds(200)
        request.options.challengeHandler = { _ in
            client.clock.advance(by: .milliseconds(200))
            return try await Promise<Credentials?>().value
        }
        #expect(try await client.failure(of: request).code == .timedOut)
    }
}

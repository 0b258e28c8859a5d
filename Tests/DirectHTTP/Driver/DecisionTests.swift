import Testing

@testable import DirectHTTP

/// What the driver asks before it follows up, without a socket.
@Suite(.timeLimited) struct DecisionTests {
    let request: DirectRequest

    init() throws { request = try DirectRequest(url: "https://a.test/", headerFields: ["X-Key": "k"]) }

    func head(_ status: ResponseStatus, _ headers: HeaderFields = [:]) -> IncomingHead {
        IncomingHead(version: .http11, status: status, headers: headers)
    }

    @Test func aRetryNeedsTimeAndBudget() {
        var retries = Retries()
        retries.beginHop(request, to: "https://a.test", under: RetryPolicy(budgetShare: 0, budgetReserve: 1))
        let busy = head(503, ["Retry-After": "2"])
        #expect(retries.delay(after: busy, from: nil, to: request, timeLeft: .seconds(2)) == nil)
        #expect(retries.end == .noTimeLeft)
        #expect(retries.delay(after: busy, from: nil, to: request, timeLeft: .seconds(3)) == .seconds(2))
        #expect(retries.delay(after: head(503, [:]), from: nil, to: request, timeLeft: .forever) != nil)
        #expect(retries.delay(after: head(503, [:]), from: nil, to: request, timeLeft: .forever) == nil)
        #expect(retries.end == .budgetSpent)
    }

    @Test func aHandlerIsAskedTenTimesAtMost() throws {
        let authenticator = try Authenticator(
            request, settings: Settings(client: CopyOnWrite(RequestOptions())), firstURL: nil, after: nil)
        var counts: [Int] = []
        while case .ask(let challenge) = try authenticator.answer(
            head(401, ["WWW-Authenticate": "Bearer"]), to: request)
        {
            counts.append(challenge.previousFailureCount)
            #expect(try authenticator.answer(challenge, to: request, with: .bearer("wrong")))
        }
        #expect(counts == Array(0..<10))
    }

    @Test func aHandlerThatGivesUpLeavesTheCredentialsAsTheyWere() throws {
        var options = RequestOptions()
        options.credentials = .bearer("refused")
        let authenticator = try Authenticator(
            request, settings: Settings(client: CopyOnWrite(options)), firstURL: nil, after: nil)
        if case .ask(let challenge) = try authenticator.answer(head(401, ["WWW-Authenticate": "Bearer"]), to: request) {
            #expect(try !authenticator.answer(challenge, to: request, with: nil))
        } else {
            Issue.record("The handler is not asked.")
        }
        var headers = HeaderFields()
        authenticator.authorize(&headers)
        #expect(headers["authorization"] == "Bearer refused")
    }

    @Test func digestSignsTheTargetThatIsSent() throws {
        var request = request
        request.options.requestTarget = "/other"
        let schemes = AuthenticationScheme.offered(in: ["WWW-Authenticate": #"Digest realm="r", nonce="n""#])
        let answer = try Credentials.digest(user: "u", password: "p").authorization(answering: schemes, for: request)
        #expect(String(decoding: try #require(answer), as: UTF8.self).contains(#"uri="/other""#))
    }

    @Test(arguments: [("https://a.test/b", true), ("http://a.test/b", true), ("https://b.test/", false)])
    func theFirstURLsPasswordStaysWithItsOrigin(next: String, isSent: Bool) throws {
        let authenticator = try Authenticator(
            DirectRequest(url: next), settings: Settings(client: CopyOnWrite(RequestOptions())),
            firstURL: DirectURL("http://u:p@a.test/"), after: nil)
        var headers = HeaderFields()
        authenticator.authorize(&headers)
        #expect(headers["authorization"] == (isSent ? "Basic dTpw" : nil))
    }

    @Test func aRedirectElsewhereLeavesWhatIsBoundToTheOrigin() throws {
        var first = request
        first.options.addresses = [.loopback]
        first.options.maxBodyBytes = 7
        let redirects = Redirects(from: first, policy: .follow())
        let next = try #require(
            try redirects.redirectRequest(for: first, after: head(302, ["Location": "https://b.test/"])))
        #expect(next.headerFields.isEmpty)
        #expect(next.options.addresses == nil)
        #expect(next.options.maxBodyBytes == 7)
    }
}

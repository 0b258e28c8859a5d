import DirectHTTP

/// What one caller of `--steps` has of its own. Only that caller's task touches it.
final class VirtualUser {
    /// Among all users, from zero. It is the index of its row too.
    let number: Int
    private(set) var jar = CookieJar()
    /// By slot.
    private(set) var captured: [[UInt8]]
    private var problem: Captures.Problem?

    init(number: Int, steps: [RequestSource.Step]) {
        self.number = number
        captured = Array(repeating: [], count: steps.reduce(0) { $0 + $1.captures.items.count })
    }

    /// Each round is a new visit, so that all rounds are alike and one that failed cannot spoil the next.
    func beginRound(withCookies file: [UInt8]?) throws(DirectError) {
        jar = CookieJar()
        if let file { try jar.load(bytes: file) }
    }

    /// Reads a response to its end, checks it, and takes the step's values from it.
    func read(_ response: InterceptedResponse, check: ResponseCheck, captures: Captures) async throws
        -> ResponseCheck.Verdict
    {
        var search = TextSearch(for: check.texts)
        var kept: [UInt8]? = captures.needsBody ? [] : nil
        for try await chunk in response.body {
            search.read(chunk)
            if (kept?.count ?? 0) + chunk.count > Captures.maxBodyBytes { kept = nil }
            kept? += chunk
        }
        let verdict = check.verdict(status: response.status.code, hasTexts: search.hasFoundAll)
        guard verdict == .success else { return verdict }
        do { try captures.take(from: response.headerFields, body: kept, into: &captured) } catch {
            problem = error
            return .failedCapture
        }
        return .success
    }

    /// Why the last response failed its captures, if it did.
    func takeProblem() -> Captures.Problem? { problem.take() }
}

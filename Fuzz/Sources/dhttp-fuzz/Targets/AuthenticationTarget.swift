@testable import DirectHTTP
@testable import DirectHTTPCore

/// Input: a user's name, then the `WWW-Authenticate` headers of a response.
enum AuthenticationTarget: FuzzTarget {
    static func run(_ input: inout Input) {
        let user = input.text()
        var values: [[UInt8]] = []
        while !input.isEmpty { values.append(input.field()) }
        let offered = schemes(in: values)
        for scheme in offered {
            let words = [scheme.name] + scheme.parameters.keys
            require(words.allSatisfy { !$0.isEmpty && $0 == $0.asciiLowercased }, "names are in lower case")
            require(words.joined().utf8.allSatisfy(\.isToken), "names are tokens")
        }
        requireEqual(
            schemes(in: [Array(offered.map(written).joined(separator: ", ".bytes))]), offered, "challenges survive")

        guard let request = try? DirectRequest(url: "https://a.test/path?query") else { fail("no request") }
        let credentials = Credentials.digest(user: user, password: "secret")
        let authorization = attempt { try credentials.authorization(answering: offered, for: request) }.value ?? nil
        guard let authorization else { return require(DigestChallenge.best(of: offered) == nil, "Digest is answered") }

        // An answer has the grammar of a challenge, so whatever a server slips into it shows here.
        let answers = schemes(in: [authorization])
        requireEqual(answers.map(\.name), ["digest"], "the answer is one set of Digest credentials")
        let answer = answers[0].parameters
        require(Set(answer.keys).isSubset(of: answerParameters), "a challenge adds no parameter to its answer")
        requireEqual(answer["uri"], "/path?query", "the answer is for this request")
        require(answer["userhash"] != nil || answer["username"] == user, "the answer is this user's")
        let answered = offered.contains { challenge in
            challenge.name == "digest" && challenge.realm ?? "" == answer["realm"]
                && ["nonce", "opaque", "algorithm"].allSatisfy { challenge.parameters[$0] == answer[$0] }
        }
        require(answered, "the answer echoes one of the challenges")
        require(
            DigestChallenge.best(of: offered)?.isStale == false || offered.contains { $0.parameters["stale"] != nil },
            "a nonce is stale only if the server says so")
    }

    private static let answerParameters: Set = [
        "username", "realm", "nonce", "uri", "response", "opaque", "cnonce", "qop", "nc", "algorithm", "userhash",
    ]

    private static func schemes(in values: [[UInt8]]) -> [AuthenticationScheme] {
        var headers = HeaderFields()
        for value in values { headers.append("WWW-Authenticate", bytes: value) }
        return AuthenticationScheme.offered(in: headers)
    }

    private static func written(_ scheme: AuthenticationScheme) -> [UInt8] {
        let parameters = scheme.rawParameters.map { name, value -> [UInt8] in
            let escaped: [UInt8] = value.flatMap { [UInt8(ascii: "\\"), $0] }
            return "\(name)=\"".bytes + escaped + "\"".bytes
        }
        return "\(scheme.name) ".bytes + Array(parameters.joined(separator: ", ".bytes))
    }
}

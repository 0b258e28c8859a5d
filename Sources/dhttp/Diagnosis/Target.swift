import DirectHTTP

/// One URL that `inspect` asks, with its request and its checks.
struct Target: Sendable {
    /// From `--targets`. A URL of the command line has none.
    let name: String?
    var request: DirectRequest
    var check: ResponseCheck
    let leastDays: Double?
    let action: Prober.Action
    let followsRedirects: Bool

    /// With `--targets`, the operand is only what their paths are on.
    static func all(of arguments: Arguments) throws -> [Target] {
        let maker = try RequestMaker(arguments)
        let urls = arguments.url.operands.map(arguments.url.secure)
        guard let path = arguments.inspect.targetsFile else {
            return try urls.map { try Target($0, line: nil, arguments, maker) }
        }
        guard urls.count <= 1 else {
            throw Failure.usage("With --targets, inspect takes one URL, as the base for paths.")
        }
        return try RequestFile.entries(inFile: path, of: .targets, base: urls.first).map {
            try Target($0.line.url, line: $0, arguments, maker)
        }
    }

    private init(_ url: TypedURL, line: RequestFile.Entry?, _ arguments: Arguments, _ maker: RequestMaker) throws {
        func refusal(_ text: String) -> Failure { .usage((line.map { "The target \($0.name): " } ?? "") + text) }
        name = line?.name
        request = try maker.request(for: url, upload: arguments.request.uploads.first)
        check = arguments.check
        try line?.apply(to: &request, check: &check, givenMethod: arguments.request.method)
        leastDays = line?.leastDays ?? arguments.inspect.leastDays
        action = !arguments.inspect.sendsRequest ? .connect : url.isWebSocket ? .upgrade : .request
        followsRedirects = action != .connect && line?.line.followsRedirects ?? arguments.redirects.isOn
        if followsRedirects != arguments.redirects.isOn {
            var changed = arguments
            changed.redirects.isOn = followsRedirects
            request.options.redirects =
                RedirectFollower(changed, from: request.url, logins: nil, usesNetrc: false).policy
        }
        guard check.texts.isEmpty || !url.isWebSocket else { throw refusal("A WebSocket has no body to check.") }
        guard action != .connect || (check.texts.isEmpty && check.statuses.isEmpty) else {
            throw refusal("With --connect-only there is no answer to check.")
        }
        guard line?.leastDays == nil || mayHaveCertificate else {
            throw refusal("expiresWithin needs an https or wss URL.")
        }
    }

    var mayHaveCertificate: Bool { request.url.isSecure || followsRedirects }
}

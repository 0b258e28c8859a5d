import DirectHTTP

/// `-L`: the library's redirects, with what curl's flags add to them.
struct RedirectFollower: Sendable {
    private let arguments: Arguments
    private let firstURL: DirectURL
    private let logins: Logins?
    private let usesNetrc: Bool

    init(_ arguments: Arguments, from firstURL: DirectURL, logins: Logins?, usesNetrc: Bool) {
        self.arguments = arguments
        self.firstURL = firstURL
        self.logins = logins
        self.usesNetrc = usesNetrc
    }

    var policy: RedirectPolicy {
        let flags = arguments.redirects
        guard flags.isOn else { return .never }
        var policy = RedirectPolicy.follow(
            limit: flags.limit, allowsDowngrade: flags.allowsDowngrade,
            forwardedHeaders: arguments.request.referer.isEmpty ? [] : ["Referer"],
            trustsEveryOrigin: flags.trustsEveryOrigin
        ) { try follow($0, to: $1) }
        policy.quirks.followsUnusualStatuses = true
        policy.quirks.keepsPOSTAfter = flags.keepsPOSTAfter
        return policy
    }

    private func follow(_ response: ResponseHead, to proposed: DirectRequest) throws -> DirectRequest {
        var next = proposed
        var typed = TypedURL(response.url)
            .resolving(Array(response.headerFields.rawValues("location").first ?? []))
        typed.removeDotSegments()
        // Where the two ways to read a Location disagree on the origin, the library's checks hold for its own.
        if let url = try? DirectURL(typed), url.hasSameOrigin(as: next.url) {
            next.url = try next.url.withVerbatimTarget(url.target)
        }
        let isWebSocket = next.headerFields.contains("sec-websocket-version")
        let scheme = isWebSocket ? next.url.scheme.replacing("http", with: "ws") : next.url.scheme
        try arguments.url.schemes.check(scheme, flag: "--proto")
        try arguments.redirects.schemes.check(scheme, flag: "--proto-redir")
        if arguments.request.followsWithReferer {
            next.headerFields["Referer"] = String(response.url.withoutCredentials.prefix { $0 != "#" })
        }
        next.options.unixSocketPath = arguments.route.socketPath
        guard next.url.crossesOrigin(from: firstURL) else { return next }
        next.options.requestTarget = nil
        if usesNetrc { next.options.credentials = nil }
        if next.options.credentials == nil { _ = try logins?.authorize(&next, isRedirectedElsewhere: true) }
        return next
    }
}

import DirectHTTP

/// What one part of the command line said, by group of flags.
struct Arguments: Sendable {
    var global = GlobalArguments()
    var url = URLArguments()
    var request = RequestArguments()
    var redirects = RedirectArguments()
    var output = OutputArguments()
    var pace = PaceArguments()
    var login = LoginArguments()
    var route = RouteArguments()
    var proxy = ProxyArguments()
    var trust = TrustArguments()
    var resolving = ResolvingArguments()
    var state = StateArguments()
    var load = LoadArguments()
    var check = ResponseCheck()
    var verdict = VerdictArguments()
    var inspect = InspectArguments()

    /// Reads the files that flags name, so that a bad one fails before anything is sent.
    func makeConfiguration(for urls: [DirectURL], sharing jar: CookieJar? = nil) async throws
        -> DirectClient.Configuration
    {
        var configuration = DirectClient.Configuration()
        configuration.userAgent = nil
        configuration.warningHandler = global.warn
        configuration.options.proxies = try proxy.makeRules()
        try await route.apply(to: &configuration, for: urls)
        pace.apply(to: &configuration)
        try trust.apply(to: &configuration, for: urls)
        try state.apply(to: &configuration, sharing: jar)
        try resolving.apply(to: &configuration)
        for warning in trust.warnings { global.warn(warning) }
        return configuration
    }
}

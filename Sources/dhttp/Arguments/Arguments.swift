import DirectHTTP

/// What the command line said. Flags that map straight onto the library are written into `configuration`.
struct Arguments: Sendable {
    var operands: [String] = []
    var configuration = DirectClient.Configuration()
    var request = RequestArguments()
    var output = OutputArguments()
    var trust = TrustArguments()
    var resolving = ResolvingArguments()
    var state = StateArguments()
    var load = LoadArguments()
    /// From `--ip`.
    var addresses: [IPAddress] = []
    var wantsHelp = false
    var wantsVersion = false
    /// From `--generate`.
    var document: Document?

    /// As in curl, a URL without a scheme is http.
    static func url(_ operand: String) throws(DirectError) -> DirectURL {
        let text = operand.encodingRawBytes
        let scheme = text.prefix { $0.isLetter || $0.isNumber || "+-.".contains($0) }
        return try DirectURL(text.dropFirst(scheme.count).hasPrefix(":/") ? text : "http://" + text)
    }

    /// For `resolve` and `inspect`, a bare name or address means https.
    static func secureURL(_ operand: String) throws(DirectError) -> DirectURL {
        let text = operand.encodingRawBytes.withoutPadding
        if let address = try? IPAddress(text), address.family == .ipv6 { return try DirectURL("https://[\(address)]") }
        return try DirectURL(text.contains("://") ? text : "https://" + text)
    }

    /// Reads the files that flags name, so that a bad one fails before anything is sent.
    func makeConfiguration(for urls: [DirectURL]) throws -> DirectClient.Configuration {
        var configuration = configuration
        configuration.userAgent = nil
        configuration.warningHandler = { [output] in output.warn($0) }
        configuration.options.decodesContent = request.isCompressed
        configuration.options.redirects =
            request.followsRedirects
            ? .follow(
                limit: request.maxRedirects, allowsDowngrade: request.allowsDowngrade,
                trustsEveryOrigin: request.trustsEveryOrigin) : .never
        // For the host on any port, so that a redirect from http to https stays at the address.
        for url in urls where !addresses.isEmpty {
            let destination = configuration.routes.destination(for: url)
            for port in [nil, destination.port] {
                try configuration.routes.add(host: destination.host, port: port, addresses: addresses)
            }
        }
        try trust.apply(to: &configuration, for: urls)
        try state.apply(to: &configuration, usesDigest: request.usesDigest)
        try resolving.apply(to: &configuration)
        for warning in request.warnings + trust.warnings { output.warn(warning) }
        return configuration
    }
}

extension Flag.Group {
    static let general = Self(
        title: "General",
        flags: [
            Flag("help", "h", "Show this help") { $0.wantsHelp = true },
            Flag("version", "V", "Show the version") { $0.wantsVersion = true },
            Flag("generate", oneOf: Document.allCases.map(\.rawValue), "Write the man page or a shell's completion") {
                $0.document = Document(rawValue: $1)
            },
        ])
}

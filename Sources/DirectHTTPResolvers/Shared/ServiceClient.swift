/// Where a service's requests go.
package struct ServiceServer: Sendable, Equatable, CustomStringConvertible, CustomReflectable {
    package let url: DirectURL
    /// Empty if the URL's host says where to connect.
    package var addresses: [IPAddress] = []

    /// Without the path and query, which may hold a token.
    package var description: String {
        addresses.count == 1 ? Endpoint(address: addresses[0], port: url.port).description : url.authority
    }

    package var customMirror: Mirror { Mirror(self, children: []) }

    /// May hold a token.
    var identity: String { ([url.absoluteString] + addresses.map(\.description)).joined(separator: " ") }

    /// This server, reached at another address.
    func moved(to address: IPAddress, port: UInt16?) -> ServiceServer {
        var parts = url.parts
        parts.port = port ?? parts.port
        if parts.host.address != nil { parts.host = Host(address) }
        return ServiceServer(url: DirectURL(parts), addresses: [address])
    }

    /// A request whose query is the URL's own and then `parameters`.
    func request(path: String? = nil, _ parameters: [(String, String)]) -> DirectRequest {
        var parts = url.parts
        let pairs =
            [parts.query].compactMap(\.self)
            + parameters.map { name, value in
                // The services document their lists and IPv6 addresses with bare commas and colons.
                "\(name)="
                    + PercentEncoding.form.encode(value.utf8).replacing(" ", with: "%20").replacing("%2C", with: ",")
                    .replacing("%3A", with: ":")
            }
        parts.path = path ?? parts.path
        parts.query = pairs.isEmpty ? nil : pairs.joined(separator: "&")
        var request = DirectRequest(url: DirectURL(parts))
        if !addresses.isEmpty { request.options.addresses = addresses }
        return request
    }
}

extension ServiceServer {
    /// The text is not quoted in the error, in case it holds a token.
    init(endpoint text: String) throws(DirectError) {
        guard let url = try? DirectURL(text), url.path == "/", url.query == nil else {
            throw DirectError(
                .invalidConfiguration,
                "an HTTPDNS endpoint is a scheme, a host and a port, such as https://192.0.2.1:8443")
        }
        self.init(url: url)
    }
}

/// A resolver's own HTTP client. It has none of the resolvers of the client that it serves, so it cannot recurse.
final class ServiceClient: Sendable, CustomReflectable {
    private let client: DirectClient
    private let timeout: Interval

    init(_ options: ResolverOptions) throws(DirectError) {
        var configuration = DirectClient.Configuration()
        configuration.trust.defaultPolicy = options.trust
        configuration.routes = options.routes
        configuration.resolving.add(try HostsResolver(["localhost": [IPAddress("127.0.0.1"), IPAddress("::1")]]))
        configuration.resolving.usesSystemResolver = options.usesSystemResolver
        configuration.options.sourceAddress = options.sourceAddress
        configuration.options.interface = options.interface
        configuration.options.totalTimeout = options.timeout
        // A redirect is a portal's, and following it could hand over a token.
        configuration.options.redirects = .never
        configuration.options.maxBodyBytes = 64 << 10
        configuration.options.maxHeadBytes = 32 << 10
        client = DirectClient(configuration: configuration)
        timeout = Interval(options.timeout)
    }

    var customMirror: Mirror { Mirror(self, children: []) }

    func send(_ request: DirectRequest) async throws -> DirectResponse {
        do { return try await client.send(request) } catch let error as DirectError { throw redacted(error) }
    }

    func networkChanged() { client.networkChanged() }

    /// Once the request is out, an error may quote the server, and the server may quote the token.
    private func redacted(_ error: DirectError) -> DirectError {
        switch error.code {
        case .timedOut: DirectError(error.code, "there was no answer within \(timeout)")
        case .bodyTooLarge: DirectError(error.code, "the reply is larger than 64 KiB")
        case .nameNotResolved: DirectError(error.code, "the server's own name has no address", advice: "Give it one.")
        case _ where [.resolve, .connect, .tls].contains(error.phase): DirectError(error.code, error.reason)
        default: DirectError(error.code, "the exchange failed (\(error.code))")
        }
    }
}

extension DirectResponse {
    var statusError: DirectError { DirectError(.resolverFailed, "the server answered with status \(status.code)") }
}

import DirectHTTP

/// The requests to take turns over, and the addresses that each is spread over. Names are resolved once, here.
struct Targets: Sendable {
    struct Route: Sendable {
        /// One address, in the form that a request's options take.
        let addresses: [IPAddress]
        /// Its index in `endpoints`.
        let endpoint: Int
    }

    private(set) var requests: [DirectRequest] = []
    private(set) var endpoints: [Endpoint] = []
    /// For each request.
    private var routes: [[Route]] = []

    /// The most addresses that a request has.
    var spread: Int { routes.map(\.count).max() ?? 1 }

    init(_ urls: [DirectURL], arguments: Arguments, configuration: DirectClient.Configuration) async throws {
        var known: [String: [Route]] = [:]
        let maker = try RequestMaker(arguments)
        for url in urls {
            var request = try maker.request(
                for: TypedURL(Array(url.absoluteString.utf8), defaultScheme: ""),
                upload: arguments.request.uploads.first)
            guard arguments.request.uploads.isEmpty || request.body?.length != nil else {
                throw Failure.usage("-T needs a regular file here, to send it many times. Use --data-binary @FILE.")
            }
            // One body for all, so that a long list does not hold a file open for each URL.
            request.body = requests.first?.body ?? request.body
            let origin = "\(url.host):\(url.port)"
            if known[origin] == nil {
                let port = configuration.routes.destination(for: url).port
                known[origin] = try await Self.addresses(for: url, configuration: configuration).map {
                    try route(to: Endpoint(address: $0, port: port))
                }
            }
            requests.append(request)
            routes.append(known[origin] ?? [])
        }
    }

    func route(of request: Int, addressIndex: Int) -> Route { routes[request][addressIndex % routes[request].count] }

    private mutating func route(to endpoint: Endpoint) throws(Failure) -> Route {
        let index = endpoints.firstIndex(of: endpoint) ?? endpoints.count
        guard index < LoadReport.maxAddresses else {
            throw .usage("A run can have at most \(LoadReport.maxAddresses) addresses.")
        }
        if index == endpoints.count { endpoints.append(endpoint) }
        return Route(addresses: [endpoint.address], endpoint: index)
    }

    /// Those of the first source that has any. As for a transfer, the system is asked only if no other has, and it is safe.
    private static func addresses(for url: DirectURL, configuration: DirectClient.Configuration) async throws
        -> [IPAddress]
    {
        var named = configuration
        var system = configuration
        named.resolving.usesSystemResolver = false
        system.resolving.chain = []
        let verifiesPeer = url.isSecure && !configuration.trust.defaultPolicy.skipsNameCheck
        system.resolving.usesSystemResolver = configuration.resolving.allowsSystemResolver(
            for: try Host(name: configuration.routes.destination(for: url).host), verifiesPeer: verifiesPeer)
        let isGiven = configuration.routes.destination(for: url).addresses != nil
        var asked: [AddressSource] = []
        for configuration in isGiven ? [system] : [named, system] {
            asked += try await AddressSource.all(for: url, configuration: configuration)
            guard let found = asked.first(where: { !$0.addresses.isEmpty }) else { continue }
            var seen: Set<IPAddress> = []
            return found.addresses.filter { seen.insert($0).inserted }
        }
        throw Failure.unresolved(url.host, by: asked)
    }
}

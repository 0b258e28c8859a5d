import DirectHTTP

struct RouteArguments: Sendable {
    /// One `--resolve`.
    struct FixedName: Sendable {
        let host: String?
        let port: UInt16
        let addresses: [IPAddress]
    }

    /// From `--ip`.
    var addresses: [IPAddress] = []
    var fixedNames: [FixedName] = []
    /// From `--connect-to`.
    var diversions = RouteMap()
    var socketPath: String?
    var family: IPAddress.Family?
    var interface: String?
    var sourceHost: String?
    var protocols: ProtocolPreference?

    func apply(to configuration: inout DirectClient.Configuration, for urls: [DirectURL]) async throws {
        configuration.routes = diversions
        for name in fixedNames {
            try configuration.routes.add(host: name.host, port: name.port, addresses: name.addresses)
        }
        // For the host on any port, so that a redirect from http to https stays at the address.
        for url in urls where !addresses.isEmpty {
            let destination = configuration.routes.destination(for: url)
            for port in [nil, destination.port] {
                try configuration.routes.add(host: destination.host, port: port, addresses: addresses)
            }
        }
        configuration.options.unixSocketPath = socketPath
        configuration.options.addressFamily = family
        configuration.options.interface = interface
        configuration.options.sourceAddress = try await sourceAddress()
        configuration.options.protocols = try (protocols ?? .tcpOnly).checked()
    }

    private func sourceAddress() async throws(Failure) -> IPAddress? {
        guard let sourceHost else { return nil }
        if let address = try? IPAddress(sourceHost) { return address }
        let found = (try? await SystemResolver().resolve(sourceHost).addresses) ?? []
        guard let address = found.first(where: { $0.family == family ?? .ipv4 }) ?? (family == nil ? found.first : nil)
        else {
            throw Failure(exitCode: 45, "--interface names \(sourceHost), which has no address.")
        }
        return address
    }

    fileprivate mutating func setInterface(_ value: String) throws(BadValue) {
        let fields = value.split(separator: "!", maxSplits: 2).map(String.init)
        switch (fields.first, fields.count) {
        case (_, 1) where (try? IPAddress(value)) != nil: (interface, sourceHost) = (nil, value)
        case (_, 1), ("if", 2): (interface, sourceHost) = (fields.last, nil)
        case ("host", 2): (interface, sourceHost) = (nil, fields[1])
        case ("ifhost", 3): (interface, sourceHost) = (fields[1], fields[2])
        default: throw BadValue(expected: "NAME, ADDRESS, if!NAME, host!HOST or ifhost!NAME!HOST")
        }
    }
}

extension FlagGroup {
    static let route = Self(
        "Route", \.route,
        [
            .value("ip", as: "ADDRESS[,...]", "Connect to these addresses for the URL's host") {
                $0.addresses += try $1.addresses()
            },
            .value("resolve", as: "HOST:PORT:ADDRESS[,...]", "Connect to these for a host (or *) and port") {
                options, value in
                let fields = String(value.trimmingPrefix("+")).colonFields(3)
                guard fields.count == 3, let port = try fields[1].port() else {
                    throw BadValue(expected: "HOST:PORT:ADDRESS")
                }
                options.fixedNames.append(
                    .init(host: fields[0] == "*" ? nil : fields[0], port: port, addresses: try fields[2].addresses()))
            },
            .value("connect-to", as: "HOST:PORT:HOST:PORT", "Connect to the second pair instead of the first") {
                options, value in
                let fields = value.colonFields(4)
                guard fields.count == 4 else {
                    throw BadValue(expected: "HOST:PORT:HOST:PORT, of which any may be empty")
                }
                try options.diversions.divert(
                    host: fields[0].isEmpty ? nil : fields[0], port: fields[1].port(),
                    toHost: fields[2].isEmpty ? nil : fields[2], toPort: fields[3].port())
            },
            .value("unix-socket", as: "FILE", "Connect to this Unix socket, for every host") { $0.socketPath = $1 }
                .excluding("ip"),
            .plain("ipv4", "4", "Use IPv4 addresses only") { $0.family = .ipv4 },
            .plain("ipv6", "6", "Use IPv6 addresses only") { $0.family = .ipv6 },
            .value("interface", as: "NAME|ADDRESS|host!HOST", "Connect through this interface, or from this address") {
                try $0.setInterface($1)
            },
            .plain("http1.1", nil, "Use HTTP/1.1") { $0.protocols = .http1Only },
            .plain("http2", nil, "Use HTTP/2 where TLS negotiates it (the default)") { $0.protocols = .tcpOnly },
            .plain("http2-prior-knowledge", nil, "Use HTTP/2 alone, also over cleartext") { $0.protocols = .http2Only },
            .plain("http3", nil, "Try HTTP/3, and the others if it fails or is slow") {
                $0.protocols = .http3Preferred
            },
            .plain("http3-only", nil, "Use HTTP/3 alone") { $0.protocols = .http3Only },
        ])
}

import DirectHTTP

extension Flag.Group {
    static let route = Self(
        title: "Route",
        flags: [
            Flag("ip", value: "ADDRESS[,...]", "Connect to these addresses for the URL's host") {
                $0.addresses += try $1.addresses()
            },
            Flag("resolve", value: "HOST:PORT:ADDRESS[,...]", "Connect to these for a host (or *) and port") {
                arguments, value in
                let fields = String(value.trimmingPrefix("+")).colonFields(3)
                guard fields.count == 3, let port = try fields[1].port() else {
                    throw BadValue(expected: "HOST:PORT:ADDRESS")
                }
                try arguments.configuration.routes.add(
                    host: fields[0] == "*" ? nil : fields[0], port: port, addresses: fields[2].addresses())
            },
            Flag("connect-to", value: "HOST:PORT:HOST:PORT", "Connect to the second pair instead of the first") {
                arguments, value in
                let fields = value.colonFields(4)
                guard fields.count == 4 else {
                    throw BadValue(expected: "HOST:PORT:HOST:PORT, of which any may be empty")
                }
                try arguments.configuration.routes.divert(
                    host: fields[0].isEmpty ? nil : fields[0], port: fields[1].port(),
                    toHost: fields[2].isEmpty ? nil : fields[2],
                    toPort: fields[3].port())
            },
            Flag("ipv4", "4", "Use IPv4 addresses only") { $0.configuration.options.addressFamily = .ipv4 },
            Flag("ipv6", "6", "Use IPv6 addresses only") { $0.configuration.options.addressFamily = .ipv6 },
            Flag("interface", value: "NAME|ADDRESS", "Connect through this interface, or from this address") {
                arguments, value in
                let address = try? IPAddress(String(value.trimmingPrefix("host!")))
                arguments.configuration.options.sourceAddress = address
                arguments.configuration.options.interface = address == nil ? String(value.trimmingPrefix("if!")) : nil
            },
            Flag("max-time", "m", value: "SECONDS", "Limit each try of a transfer, and allow any silence within it") {
                arguments, value in
                arguments.configuration.options.attemptTimeout = try value.timeLimit()
                arguments.configuration.options.silenceTimeout = .unlimited
            },
            Flag("connect-timeout", value: "SECONDS", "Limit connecting, TLS included (default 10)") {
                $0.configuration.options.connectTimeout = try $1.timeLimit()
            },
            Flag("http1.1", nil, "Use HTTP/1.1") { $0.configuration.options.protocols = .http1Only },
            Flag("http2", nil, "Use HTTP/2 where TLS negotiates it (the default)") {
                $0.configuration.options.protocols = .automatic
            },
            Flag("http2-prior-knowledge", nil, "Use HTTP/2 alone, also over cleartext") {
                $0.configuration.options.protocols = .http2Only
            },
        ])
}

import Synchronization

/// A resolver that asks DNS servers of your choice, over UDP and, for a truncated reply, over TCP.
///
/// Each query has a random id and a fresh port, and only a reply with that id and question counts. A server is asked up
/// to three times. Only the first query carries EDNS, which some gateways drop. A server that only gives referrals is
/// skipped.
///
/// CNAMEs are followed up to 16 deep, and NXDOMAIN is cached for the zone's SOA time, within `maxNegativeLifetime`. If
/// only one of the A and AAAA queries succeeds, the answer is used for at most 10 seconds.
///
///     configuration.resolving.add(try DNSResolver(servers: ["192.0.2.53", "[2001:db8::53]:5353"]))
public struct DNSResolver: HTTPSRecordResolver, BuiltInResolver {
    /// A datagram may be lost, so each server is asked this often.
    private static let rounds = 3

    /// The resolver's name, which is `dns` and the first server, such as `dns 192.0.2.53:53`.
    public let name: String
    package let service: [String]
    private let lookup: DNSLookup

    /// Each server is an address, with a port if that is not 53. Names are asked for as they are, with no search list.
    public init(servers: [String], options: ResolverOptions = ResolverOptions()) throws(DirectError) {
        let endpoints = try servers.map(Self.endpoint)
        guard !endpoints.isEmpty else { throw DirectError(.invalidConfiguration, "no DNS server was given") }
        name = "dns \(endpoints[0])"
        service = endpoints.dropFirst().map(\.description)
        let loop = try EventLoop()
        let rotation = Rotation<Endpoint>(retryDelay: options.retryDelay)
        lookup = DNSLookup(retryDelay: options.retryDelay) { question in
            let asked = Mutex<Set<Endpoint>>([])
            return try await rotation.ask(endpoints, rounds: Self.rounds) { server in
                // Some gateways drop a query that has EDNS, so later rounds go without.
                let isFirst = asked.withLock { $0.insert(server).inserted }
                return try await Conversation(question: question, server: server, loop: loop, options: options)
                    .reply(triesEDNS: isFirst)
            }
        }
    }

    /// Asks for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer { try await lookup.answer(for: host) }

    /// Asks for the HTTPS records, and follows their aliases.
    public func httpsRecords(for host: String, port: UInt16) async throws -> HTTPSAnswer {
        try await lookup.httpsRecords(for: host, port: port)
    }

    private static func endpoint(_ text: String) throws(DirectError) -> Endpoint {
        let text = text.trimmed
        if let address = IPAddress(parsing: text) { return Endpoint(address: address, port: 53) }
        guard let endpoint = try? Endpoint(text) else {
            throw DirectError(
                .invalidConfiguration, "the DNS server \(text.quoted) is not an address with an optional port")
        }
        return endpoint
    }
}

/// One question to one server.
private struct Conversation {
    let question: DNSQuestion
    let server: Endpoint
    let loop: EventLoop
    let options: ResolverOptions

    func reply(triesEDNS: Bool) async throws -> DNSReply {
        let deadline = Instant.now + Interval(options.timeout)
        var reply = try await ask(over: .udp, usesEDNS: triesEDNS, until: deadline)
        // RFC 6891, section 7: this is how a server says that it does not know EDNS.
        let usesEDNS = triesEDNS && reply.code != DNSReply.formatError
        if triesEDNS, !usesEDNS { reply = try await ask(over: .udp, usesEDNS: false, until: deadline) }
        if reply.isTruncated { reply = try await ask(over: .tcp, usesEDNS: usesEDNS, until: deadline) }
        return try reply.checked(for: question)
    }

    private func ask(over carrier: RoundTrip.Carrier, usesEDNS: Bool, until deadline: Instant) async throws -> DNSReply
    {
        var connection = ConnectionOptions()
        connection.sourceAddress = options.sourceAddress
        connection.interface = options.interface
        let id = UInt16.random(in: 0 ... .max)
        let trip = RoundTrip(over: carrier, on: loop) { [question] in
            DNSReply(wire: $0, id: id, question: question) != nil
        }
        let message = try await trip.send(
            question.message(id: id, usesEDNS: usesEDNS), to: server, options: connection, until: deadline)
        guard let reply = DNSReply(wire: message, id: id, question: question) else {
            throw DirectError.unreadable("a DNS message")
        }
        return reply
    }
}

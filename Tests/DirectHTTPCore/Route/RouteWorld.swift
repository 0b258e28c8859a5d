import DirectHTTPCore

/// Servers, resolvers and a proxy that work or fail in random ways, and a client's settings.
struct RouteWorld {
    enum Port: CaseIterable { case open, closed, silent, wrongCertificate }
    /// What becomes of a request once there is a connection.
    enum Service: CaseIterable { case answers, goesAway, hangsUp, hangs, misdirects }

    struct Server {
        var tcp = (port: Port.open, service: Service.answers)
        var quic = (port: Port.closed, service: Service.answers)
    }

    enum Lookups: CaseIterable { case work, fail, staySilent }

    struct Resolver {
        var traits: AddressSearch.Resolver
        var addresses: [Endpoint]
        var services: [Lookup.Service] = []
        var addressLookups = Lookups.work
        var recordLookups = Lookups.work
    }

    struct Proxy {
        var ports: [(address: Endpoint, port: Port)]
        var takesOnlyNames: Bool
        var naming: RoutePlan.Naming
    }

    static let own = (1...4).map { Endpoint(address: .loopback($0), port: 443) }
    static let targets = (5...6).map { Endpoint(address: .loopback($0), port: 8443) }
    static let connectTime = Interval.milliseconds(20)
    static let lookupTimeout = Interval.seconds(3)
    static let silenceTimeout = Interval.seconds(5)

    /// A list with one config, for the public name `p.test`.
    static let echConfigs: [UInt8] = {
        let contents: [UInt8] =
            [1, 0, 0x20, 0, 32] + Array(repeating: 7, count: 32) + [0, 4, 0, 1, 0, 1, 0, 6] + "p.test".bytes + [0, 0]
        return [0, UInt8(contents.count + 4), 0xFE, 0x0D, 0, UInt8(contents.count)] + contents
    }()

    var servers: [Endpoint: Server] = [:]
    var given: [Endpoint]?
    var resolvers: [Resolver] = []
    var proxy: Proxy?
    var refused: IPAddress?
    let ech: ECHPolicy
    let protocols: ProtocolPreference
    let order: AddressOrder
    let connectTimeout: Interval
    let totalTimeout: Interval
    let hedgeDelay: Interval?

    init(_ random: inout SeededGenerator) {
        ech =
            ECHPolicy.isAvailable
            ? random.pick([.automatic, .automatic, .automatic, .off, .preferred, .required]) : .automatic
        order = random.pick([.inOrder, .inOrder, .fastest, .spread, .roundRobin, .roundRobin, .leastLoaded])
        connectTimeout = .seconds(random.pick([2, 10]))
        totalTimeout = random.pick([.forever, .forever, .seconds(2), .seconds(2), .seconds(30)])
        hedgeDelay = random.oneIn(4) ? .milliseconds(100) : nil
        for peer in Self.own + Self.targets {
            var server = Server()
            if random.oneIn(2) { server.tcp.port = random.pick(Port.allCases) }
            if random.oneIn(Self.own.contains(peer) ? 8 : 2) { server.tcp.service = random.pick(Service.allCases) }
            server.quic = (random.pick(Port.allCases + [.open, .open]), random.pick(Service.allCases + [.answers]))
            servers[peer] = server
        }
        func some(of peers: [Endpoint]) -> [Endpoint] { peers.filter { _ in random.oneIn(2) }.shuffled(using: &random) }
        if random.oneIn(4), case let peers = some(of: Self.own), !peers.isEmpty { given = peers }
        for index in 0..<random.number(in: 0...3) {
            var traits = AddressSearch.Resolver(index: index, name: "resolver \(index)")
            (traits.revealsNames, traits.hasRecords, traits.isFallback) = (random.oneIn(2), random.oneIn(2), index > 0)
            var resolver = Resolver(traits: traits, addresses: some(of: Self.own))
            if random.oneIn(4) { resolver.addressLookups = random.pick(Lookups.allCases) }
            if random.oneIn(4) { resolver.recordLookups = random.pick(Lookups.allCases) }
            for _ in 0..<(traits.hasRecords ? random.number(in: 0...2) : 0) {
                let record = HTTPSRecord(
                    protocols: random.oneIn(2) ? ["h3"] : [], echConfigs: random.oneIn(2) ? Self.echConfigs : nil)
                resolver.services.append(
                    Lookup.Service(record: record, addresses: random.oneIn(2) ? nil : some(of: Self.targets), hints: [])
                )
            }
            resolvers.append(resolver)
        }
        if random.oneIn(8) { refused = random.pick(Self.own).address }
        if random.oneIn(4) {
            let ports = (1...random.number(in: 1...2)).map {
                (
                    Endpoint(address: .loopback(UInt8(100 + $0)), port: 3128),
                    random.pick([Port.open, .open, .closed, .silent])
                )
            }
            let mayName = given == nil && refused == nil
            proxy = Proxy(
                ports: ports, takesOnlyNames: random.oneIn(3),
                naming: .init(rawValue: mayName ? UInt8(random.number(in: 0...15)) & 14 : 0))
        }
        protocols = proxy != nil ? .tcpOnly : random.pick([.automatic, .automatic, .tcpOnly, .http3Preferred])
    }

    /// Everything works again.
    mutating func recover() {
        for peer in servers.keys { servers[peer] = Server() }
        for index in resolvers.indices {
            (resolvers[index].addressLookups, resolvers[index].recordLookups) = (.work, .work)
        }
        proxy?.takesOnlyNames = false
        for index in proxy?.ports.indices ?? 0..<0 { proxy?.ports[index].port = .open }
    }

    /// What a route meets. A proxy that is told the name always finds a working server.
    func fate(of route: Route, namesServer: Bool) -> (port: Port, service: Service, isRefusedByProxy: Bool) {
        if let port = proxy?.ports.first(where: { $0.address == route.firstHop })?.port, port != .open || namesServer {
            return (port, .answers, false)
        }
        guard route.proxy == nil || proxy?.takesOnlyNames == false, let server = servers[route.peer] else {
            return (.closed, .answers, true)
        }
        let (port, service) = route.isQUIC ? server.quic : server.tcp
        return (port, service, false)
    }
}

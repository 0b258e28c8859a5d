/// The ways to a server that one resolver's addresses and HTTPS records give, in the order in which to try them.
struct ServicePlan {
    struct Way {
        let peers: [Endpoint]
        let hints: ServiceHints?
    }

    private(set) var ways: [Way] = []

    /// The first config that `services` have. Throws if it is malformed, since ECH was then meant to be used.
    static func config(in services: [RecordCache.Service]) throws(DirectError) -> ECHConfig? {
        for list in services.compactMap(\.record.echConfigs) {
            do { if let config = try ECHConfig.firstUsable(in: list) { return config } } catch {
                throw error.during(.resolve)
            }
        }
        return nil
    }

    /// With `ech`, every way uses a config, its own or that one. So the failure of one way never has another send the
    /// name, as an attacker could arrange.
    init(
        addresses: [Endpoint], services: [RecordCache.Service], port: UInt16, ech: ECHConfig?,
        protocols: ProtocolPreference
    ) {
        for service in services {
            let record = service.record
            let offersQUIC = record.protocols.contains("h3")
            let offersTCP =
                record.servesHTTP1 || record.protocols.contains("http/1.1") || record.protocols.contains("h2")
            guard offersTCP || (offersQUIC && protocols.allowsHTTP3) else { continue }
            let own = service.addresses ?? addresses
            let config = ech.map { (try? Self.config(in: [service])) ?? $0 }
            ways.append(
                Way(
                    peers: (own.isEmpty ? service.hints : own).map { $0.defaulting(toPort: record.port ?? port) },
                    hints: ServiceHints(ech: config, offersQUIC: offersQUIC)))
        }
        ways.append(Way(peers: addresses.map { $0.defaulting(toPort: port) }, hints: ech.map { ServiceHints(ech: $0) }))
    }
}

/// The ways to a server that one resolver's addresses and HTTPS records give, in the order in which to try them.
struct ServicePlan {
    struct Way {
        let peers: [Endpoint]
        let hints: ServiceHints?
    }

    private(set) var ways: [Way] = []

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
            let ownConfig = ech == nil ? nil : try? ECHConfig.firstUsable(in: record.echConfigs ?? [])
            guard ownConfig != nil || !record.requiresECH else { continue }
            ways.append(
                Way(
                    peers: (own.isEmpty ? service.hints : own).map { $0.defaulting(toPort: record.port ?? port) },
                    hints: ServiceHints(ech: ownConfig ?? ech, offersQUIC: offersQUIC)))
        }
        ways.append(Way(peers: addresses.map { $0.defaulting(toPort: port) }, hints: ech.map { ServiceHints(ech: $0) }))
    }
}

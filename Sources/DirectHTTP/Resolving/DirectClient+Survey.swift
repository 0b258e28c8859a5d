extension DirectClient {
    /// Runs a request's `AddressSearch` on fresh answers. With `asksEach`, every resolver is asked at once. Otherwise only
    /// those are that a request would ask before it has addresses. `ech` is nil where HTTPS records do not apply.
    package func survey(
        _ host: Host, port: UInt16, given: [Endpoint]?, ech: ECHPolicy?, verifiesPeer: Bool, asksEach: Bool
    ) async throws(DirectError) -> (reports: [ResolverReport], search: AddressSearch) {
        let (chain, options) = (try engine.resolvers, configuration.options)
        let httpsPort = ech == nil ? nil : port
        var reports = asksEach ? try await askEachResolver(for: host.text, httpsPort: httpsPort) : []
        var search = chain.search(for: host, port: port, verifiesPeer: verifiesPeer, ech: ech)
        search.given = given
        search.allowsQUIC = options.protocols?.allowsTCP == false
        while let lookup = asksEach ? search.furtherLookup : search.nextLookup {
            var known = reports.first { $0.resolver == chain.names[lookup.resolver] }
            if known == nil, let new = await chain.report(of: lookup.resolver, on: host, httpsPort: httpsPort) {
                reports.append(new)
                known = new
            }
            guard let report = known, !Task.isCancelled else { throw .cancelled }
            if case .records = lookup.kind {
                search.learn(.records(report.records(beside: chain.configLists(of: host, port: port))), from: lookup)
            } else {
                search.learn(.addresses(report.addresses(of: options.addressFamily)), from: lookup)
            }
        }
        return (reports, search)
    }
}

extension ResolverReport {
    fileprivate func addresses(of family: IPAddress.Family?) -> Lookup.Addresses {
        var addresses = Lookup.Addresses(outcome: result)
        if let family { addresses.endpoints.removeAll { $0.address.family != family } }
        return addresses
    }

    /// A survey is of the name's own addresses, so a record for another host counts only for its ECH config.
    fileprivate func records(beside configLists: [[UInt8]]) -> Lookup.Records {
        var records = Lookup.Records(configLists: configLists)
        do {
            records.services = try (httpsRecords?.get().records ?? []).map {
                Lookup.Service(record: $0, addresses: $0.target == nil ? nil : [], hints: [])
            }
        } catch {
            records.failure = error
        }
        return records
    }
}

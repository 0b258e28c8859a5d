extension AddressSearch {
    /// What the answers so far allow, for a caller that gives its requests their addresses.
    package struct Choice: Sendable {
        /// In the order in which a request would try them.
        package let endpoints: [Endpoint]
        package let ech: ECHConfig?
        package let isBlocked: Bool
    }

    /// Throws where a request would fail before it connects, rather than reveal the name.
    package func choice() throws(DirectError) -> Choice {
        let (known, then) = sources(in: .current)
        if case .fail(let error) = stepForRequiredRecord ?? then { throw error }
        let config = try config(preferring: [])
        return Choice(
            endpoints: known.flatMap(\.peers), ech: known.first?.groups.first?.ech ?? config, isBlocked: isBlocked)
    }

    /// What is left to look up once the addresses so far have failed too.
    package var furtherLookup: Lookup? {
        guard case .lookUp(let lookup) = stepForRequiredRecord ?? sources(in: .current).then else { return nil }
        return lookup
    }
}

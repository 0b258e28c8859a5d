/// A client's connection pools and the health of its addresses, at one moment.
public struct ClientSnapshot: Sendable {
    /// An address that has been tried lately.
    public struct Address: Sendable {
        /// The origin that the address was tried for, such as `https://api.example.com:443`.
        public let origin: String
        /// The address and port.
        public let endpoint: Endpoint
        /// How many times in a row the address has gone into backoff because no connection could be made.
        public fileprivate(set) var connectFailures = 0
        /// How many requests in a row the address has failed. Failures are counted only while a name has several
        /// addresses.
        public fileprivate(set) var requestFailures = 0
        /// False while requests avoid the address.
        public var isHealthy: Bool { problem == nil }
        /// Why requests avoid the address. Nil if it is healthy.
        public fileprivate(set) var problem: String?
        /// Why new connections to the address use TCP instead of QUIC.
        public fileprivate(set) var quicProblem: String?
    }

    /// The pools that have a connection or a waiting request, sorted by origin.
    public let pools: [PoolSnapshot]
    /// The addresses that were tried recently, sorted by origin and then by endpoint.
    public let addresses: [Address]
}

extension DirectClient {
    /// The state of the pools and the health of the addresses, for a metrics or debugging page.
    public func snapshot() async -> ClientSnapshot {
        guard let engine = startedEngine else { return ClientSnapshot(pools: [], addresses: []) }
        var addresses: [String: ClientSnapshot.Address] = [:]
        let (paths, now) = engine.transport.health.update { ($0.snapshot(now: $1), $1) }
        for (origin, route, path) in paths {
            let key = "\(origin.name) \(route.peer)"
            var address = addresses[key] ?? ClientSnapshot.Address(origin: origin.name, endpoint: route.peer)
            address.connectFailures = max(address.connectFailures, path.connectBackoff.count)
            address.requestFailures = max(address.requestFailures, path.failedRequests)
            address.problem = address.problem ?? path.problem(now: now)
            address.quicProblem = address.quicProblem ?? path.quicProblem(now: now)
            addresses[key] = address
        }
        return ClientSnapshot(
            pools: await engine.transport.snapshots, addresses: addresses.sorted { $0.key < $1.key }.map(\.value))
    }
}

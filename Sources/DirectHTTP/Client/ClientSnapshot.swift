/// What a client's pools hold and what it thinks of each address, at one moment.
public struct ClientSnapshot: Sendable {
    /// An address that has been tried lately.
    public struct Address: Sendable {
        /// The scheme, host and port that it was tried for, such as `https://api.example.com:443`.
        public let origin: String
        /// The address and port.
        public let endpoint: Endpoint
        /// How many times in a row it has been set aside for giving no connection.
        public fileprivate(set) var connectFailures = 0
        /// How many requests in a row it has failed. They are counted only while a name has several addresses.
        public fileprivate(set) var requestFailures = 0
        /// False while requests avoid it.
        public fileprivate(set) var isHealthy = true
    }

    /// The pools that have a connection or a waiting request, sorted by origin.
    public let pools: [PoolSnapshot]
    /// Sorted by origin, and then by endpoint.
    public let addresses: [Address]
}

extension DirectClient {
    /// The state of the pools and the health of the addresses, for a metrics or debugging page.
    public func snapshot() async -> ClientSnapshot {
        guard let engine = startedEngine else { return ClientSnapshot(pools: [], addresses: []) }
        var addresses: [String: ClientSnapshot.Address] = [:]
        func add(_ records: [PeerFailures], as count: WritableKeyPath<ClientSnapshot.Address, Int>) {
            for record in records {
                guard let origin = engine.transport.origin(with: record.route), !origin.trust.generation.isReplaced
                else { continue }
                let key = "\(origin.text) \(record.peer)"
                var address = addresses[key] ?? ClientSnapshot.Address(origin: origin.text, endpoint: record.peer)
                address[keyPath: count] = max(address[keyPath: count], record.count)
                if Instant.now < record.restsUntil { address.isHealthy = false }
                addresses[key] = address
            }
        }
        add(engine.transport.connectFailures, as: \.connectFailures)
        add(engine.outliers.all, as: \.requestFailures)
        return ClientSnapshot(
            pools: await engine.transport.snapshots, addresses: addresses.sorted { $0.key < $1.key }.map(\.value))
    }
}

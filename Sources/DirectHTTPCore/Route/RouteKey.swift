/// Stands for all that decides whether an address serves a request: the name, port, proxy, trust policy and patience.
/// A failure counts only for requests with the same key.
package struct RouteKey: Sendable, Hashable {
    private let hash: Int

    /// Hashes are 64 bits and seeded at random, so nobody can arrange a collision.
    package init(_ parts: some Hashable) { self.init(combining: { $0.combine(parts) }) }

    package init(combining addParts: (inout Hasher) -> Void) {
        var hasher = Hasher()
        addParts(&hasher)
        hash = hasher.finalize()
    }

    package func bucket(of count: Int) -> Int { Int(hash.magnitude % UInt(count)) }
}

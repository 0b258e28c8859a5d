/// The machine's own resolver (`getaddrinfo`), on a bounded number of the library's own threads.
public struct SystemResolver: AddressResolver {
    private let lifetime: Duration

    /// The resolver's name, which is `system`.
    public var name: String { "system" }

    /// Makes a resolver whose answers are cached for `lifetime`, since `getaddrinfo` reports no TTL.
    public init(lifetime: Duration = .seconds(30)) { self.lifetime = lifetime }

    /// Asks the system for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer {
        let addresses = try await BlockingWork.lookups.run { try SystemLookup.addresses(of: host) }
        return ResolverAnswer(addresses: addresses, lifetime: addresses.isEmpty ? .zero : lifetime)
    }
}

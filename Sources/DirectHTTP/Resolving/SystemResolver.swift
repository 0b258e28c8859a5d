/// The machine's own resolver (`getaddrinfo`), on a bounded number of the library's own threads.
public struct SystemResolver: AddressResolver {
    private let lifetime: Duration

    /// `system`
    public var name: String { "system" }

    /// The system does not tell how long an answer holds, so `lifetime` says.
    public init(lifetime: Duration = .seconds(30)) { self.lifetime = lifetime }

    /// Asks the system for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer {
        let addresses = try await BlockingWork.lookups.run { try SystemLookup.addresses(of: host) }
        return ResolverAnswer(addresses: addresses, lifetime: addresses.isEmpty ? .zero : lifetime)
    }
}

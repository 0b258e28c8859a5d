/// A source of addresses. The client caches its answers and asks once per name at a time.
///
///     struct Loopback: AddressResolver {
///         let name = "loopback"
///
///         func resolve(_ host: String) async throws -> ResolverAnswer {
///             ResolverAnswer(addresses: host.hasSuffix(".test") ? [try IPAddress("127.0.0.1")] : [])
///         }
///     }
///     configuration.resolving.add(Loopback())
public protocol AddressResolver: Sendable {
    /// How metrics, errors and the saved cache refer to it. It must hold no secret, and differ where answers differ.
    var name: String { get }

    /// Looks up a host, given in lower-case ASCII and with its trailing dot if the URL had one.
    ///
    /// Return no addresses for a name that has none. Throw if you cannot tell; a `DirectError` with the code
    /// `nameNotResolved` says that only this name is affected.
    func resolve(_ host: String) async throws -> ResolverAnswer

    /// Looks up several hosts. Those that are missing from the result have failed. The default asks for each.
    func resolve(batch hosts: [String]) async throws -> [String: ResolverAnswer]

    /// The machine is on another network now. The default does nothing.
    func networkChanged()
}

extension AddressResolver {
    /// Looks up all the hosts concurrently, with one call of ``resolve(_:)`` for each.
    public func resolve(batch hosts: [String]) async throws -> [String: ResolverAnswer] {
        await withTaskGroup(of: (String, ResolverAnswer?).self) { group in
            for host in hosts { group.addTask { (host, try? await resolve(host)) } }
            return await group.reduce(into: [:]) { $0[$1.0] = $1.1 }
        }
    }

    /// Does nothing, which suits a resolver that keeps no connection.
    public func networkChanged() {}
}

/// A resolver that also knows HTTPS records: other ports and hosts for a name, its protocols, and its ECH configs.
public protocol HTTPSRecordResolver: AddressResolver {
    /// The records for `https://host:port`, after any aliases. Return none if there are none, and throw if you cannot
    /// tell. The addresses of their targets are asked of `resolve`.
    ///
    /// With the trait `ECH`, requests wait for the first answer and fail without it, since they might reveal the name.
    func httpsRecords(for host: String, port: UInt16) async throws -> HTTPSAnswer
}

/// What the chain knows of this package's own resolvers, beyond their names.
package protocol BuiltInResolver: AddressResolver {
    /// All that its answers depend on and its name does not say, such as the account and the servers. Only a digest
    /// of it is stored.
    var service: [String] { get }
    /// Whether it is there to keep names from the network, so that none may go on to the system.
    var isConfidential: Bool { get }
    /// Whether its questions may be readable on the network.
    var revealsNames: Bool { get }

    /// False for a name that it leaves to others by design.
    func isResponsible(for host: String) -> Bool
}

extension BuiltInResolver {
    package var service: [String] { [] }
    package var isConfidential: Bool { false }
    package var revealsNames: Bool { !isConfidential }

    package func isResponsible(for _: String) -> Bool { true }
}

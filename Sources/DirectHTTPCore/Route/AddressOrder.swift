/// How connections and requests are spread over a name's addresses. Addresses that failed recently always come last.
public struct AddressOrder: Sendable, Hashable {
    enum Kind { case inOrder, fastest, spread, roundRobin, leastLoaded }

    let kind: Kind

    /// A new connection tries the addresses in the order in which they were given or answered.
    public static let inOrder = AddressOrder(kind: .inOrder)
    /// A new connection first tries the address that has connected fastest. Every address gets one turn before that, to
    /// be measured.
    public static let fastest = AddressOrder(kind: .fastest)
    /// Each new connection begins with the next address in turn, which spreads connections evenly.
    public static let spread = AddressOrder(kind: .spread)
    /// Each request goes to the next address in turn.
    public static let roundRobin = AddressOrder(kind: .roundRobin)
    /// Each request goes to the address with the fewest of this client's requests in flight. The next 16 addresses in
    /// turn are compared.
    public static let leastLoaded = AddressOrder(kind: .leastLoaded)

    package var balancesRequests: Bool { kind == .roundRobin || kind == .leastLoaded }
}

/// How a name's addresses share the work. Those that failed lately always come last.
public struct AddressOrder: Sendable, Hashable {
    enum Kind { case inOrder, fastest, spread, roundRobin, leastLoaded }

    let kind: Kind

    /// A new connection tries them as they were given or answered.
    public static let inOrder = AddressOrder(kind: .inOrder)
    /// A new connection tries the one that has connected fastest. Each gets a turn first, so that it is measured.
    public static let fastest = AddressOrder(kind: .fastest)
    /// Each new connection begins with the next address in turn, which spreads connections evenly.
    public static let spread = AddressOrder(kind: .spread)
    /// Each request goes to the next address in turn.
    public static let roundRobin = AddressOrder(kind: .roundRobin)
    /// Each request goes to the address that has the fewest in flight, of the next 16 in turn.
    public static let leastLoaded = AddressOrder(kind: .leastLoaded)

    package var balancesRequests: Bool { kind == .roundRobin || kind == .leastLoaded }
}

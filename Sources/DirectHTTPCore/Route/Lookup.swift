/// A question that a `RoutePlan` has for one resolver.
package struct Lookup: Sendable, Equatable {
    /// How much a lookup of addresses asks of the resolver. All but the last wait half of the time that is left.
    package enum Effort: Sendable {
        /// An answer that is being refreshed will do.
        case cached
        case refreshed
        /// Even a resolver in backoff is asked.
        case insistent
    }

    package enum Kind: Sendable, Equatable {
        case addresses(Effort)
        /// A lookup that has run for this long is not waited for.
        case records(Interval)
    }

    package enum Result: Sendable {
        case addresses(Addresses)
        case records(Records)
    }

    package struct Addresses: Sendable {
        package enum State: Sendable {
            case final
            /// The addresses have expired, and new ones are on their way.
            case refreshing
            /// The resolver is slow, or in backoff.
            case postponed
        }

        /// Stale ones, if there is a `failure`.
        package var endpoints: [Endpoint]
        package var failure: DirectError?
        package var state = State.final
        package var isBlocked = false
        /// Until when the cache would give the same, without a refresh.
        package var validUntil = Instant.zero

        package init(_ endpoints: [Endpoint], failure: DirectError? = nil) {
            self.endpoints = endpoints
            self.failure = failure
        }

        /// Whether the resolver works, and says that the name has no address.
        var isDenial: Bool { failure?.code == .nameNotResolved && !isBlocked }
    }

    /// An HTTPS record with the addresses of its target.
    package struct Service: Sendable {
        package let record: HTTPSRecord
        /// Nil if the record is for the name's own.
        let addresses: [Endpoint]?
        let hints: [Endpoint]

        package init(record: HTTPSRecord, addresses: [Endpoint]?, hints: [Endpoint]) {
            self.record = record
            self.addresses = addresses
            self.hints = hints
        }
    }

    package struct Records: Sendable {
        /// In the order in which to try them.
        package var services: [Service] = []
        /// Set if the lookup failed, and nothing earlier says whether the name has ECH.
        package var failure: DirectError?
        package var isPending = false
        /// What all the resolvers last said about ECH.
        package var configLists: [[UInt8]]
        package var validUntil = Instant.zero
        var awaited = Interval.zero

        package init(configLists: [[UInt8]]) { self.configLists = configLists }
    }

    package let kind: Kind
    package let resolver: Int
    package let isForProxy: Bool
    /// Whether the records are looked up beside the addresses.
    package let wantsRecords: Bool
    /// Whether the request cannot do without them.
    package let needsRecords: Bool
    package let acceptsOldRecords: Bool
}

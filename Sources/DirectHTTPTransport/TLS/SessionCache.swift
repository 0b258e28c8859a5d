import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation
import Synchronization

/// TLS sessions to resume. A session is offered only where its connection could have been reused, and only while the
/// verification of its certificate holds. The cache keeps no trust policy or client identity alive.
final class SessionCache: Sendable {
    /// Unchecked: OpenSSL does not change a session once it has handed it out, and counts its references atomically.
    final class Ticket: @unchecked Sendable {
        let pointer: OpaquePointer

        init(owning pointer: OpaquePointer) { self.pointer = pointer }

        deinit { SSL_SESSION_free(pointer) }

        /// RFC 8446, appendix C.4.
        var isSingleUse: Bool { SSL_SESSION_get_protocol_version(pointer) >= TLS1_3_VERSION }
    }

    struct Entry {
        let ticket: Ticket
        let peer: TrustedPeer
    }

    private struct Key: Hashable {
        let origin: OriginID
        let route: Route
    }

    private struct Sessions {
        /// An `OriginID` knows a profile by its address, which a later profile may be given.
        weak var trust: TrustProfile?
        let entries: [Entry]
    }

    private static let ticketsPerRoute = 8

    private let table = Mutex(BoundedMap<Key, Sessions>(capacity: 512))

    func store(_ entry: Entry, for route: Route, to origin: Origin) {
        update(for: route, to: origin) { $0 = $0.suffix(Self.ticketsPerRoute - 1) + [entry] }
    }

    func take(for route: Route, to origin: Origin, now: Date = Date()) -> Entry? {
        update(for: route, to: origin) { entries in
            entries.removeAll { now >= $0.peer.validUntil || SSL_SESSION_is_resumable($0.ticket.pointer) != 1 }
            return entries.last?.ticket.isSingleUse == true ? entries.popLast() : entries.last
        }
    }

    func removeAll() { table.withLock { $0.removeAll() } }

    private func update<Result: Sendable>(for route: Route, to origin: Origin, _ change: (inout [Entry]) -> Result)
        -> Result
    {
        let key = Key(origin: origin.id, route: route)
        return table.withLock { table in
            var entries = table[key].flatMap { $0.trust === origin.trust ? $0.entries : nil } ?? []
            let result = change(&entries)
            table[key] = entries.isEmpty ? nil : Sessions(trust: origin.trust, entries: entries)
            return result
        }
    }
}

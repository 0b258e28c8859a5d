import CDirectOpenSSL
import DirectHTTPCore
import FoundationEssentials
import Synchronization

/// Sessions to resume. One is offered only where its connection could have been reused, and only while the
/// judgement of its certificate holds.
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
        let origin: Origin
        let route: Route
    }

    private static let ticketsPerRoute = 8

    private let entries = Mutex(BoundedMap<Key, [Entry]>(capacity: 512))

    func store(_ entry: Entry, for route: Route, to origin: Origin) {
        let key = Key(origin: origin, route: route)
        entries.withLock { $0[key] = ($0[key] ?? []).suffix(Self.ticketsPerRoute - 1) + [entry] }
    }

    func take(for route: Route, to origin: Origin, now: Date = Date()) -> Entry? {
        let key = Key(origin: origin, route: route)
        return entries.withLock { entries in
            var usable = (entries[key] ?? []).filter {
                now < $0.peer.validUntil && SSL_SESSION_is_resumable($0.ticket.pointer) == 1
            }
            let entry = usable.last
            if entry?.ticket.isSingleUse == true { usable.removeLast() }
            entries[key] = usable.isEmpty ? nil : usable
            return entry
        }
    }
}

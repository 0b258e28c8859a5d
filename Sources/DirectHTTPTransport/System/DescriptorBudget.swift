import CDirectSystem
import DirectHTTPCore
import Synchronization

/// Counts the descriptors of all clients in the process, so that the host program keeps a share of `ulimit -n`.
///
/// Each use stops a little short of the ones that it depends on: files of connections, and connections of lookups.
package final class DescriptorBudget: Sendable {
    /// In the order of being served.
    package enum Use: Int, CaseIterable, Sendable {
        case shortLived
        /// For requests that have no connection to wait for.
        case firstConnection
        case connection
        /// One that stays open for as long as a response takes.
        case file

        fileprivate var isConnection: Bool { self == .firstConnection || self == .connection }
    }

    /// The right to one descriptor, until it is released or dropped.
    package final class Permit: Sendable {
        private let use: Use
        private let isHeld = Atomic(true)

        fileprivate init(_ use: Use) { self.use = use }

        deinit { release() }

        package func release() {
            if isHeld.exchange(false, ordering: .relaxed) { DescriptorBudget.shared.update { $0.add(-1, for: use) } }
        }
    }

    typealias Grant = @Sendable (Permit) -> Void

    private struct State {
        var held = 0
        var connections = 0
        /// Nil for a quarter of the limit, up to 1,024.
        var hostShare: Int?
        /// How many connections there were when the host had taken all other descriptors.
        var loweredLimit: (connections: Int, until: Instant)?
        var queues = Use.allCases.map { _ in TicketQueue<Grant>() }
        var lastTicket = 0
        var grantCount = 0
        var reclaimers: [ObjectIdentifier: @Sendable () -> Void] = [:]

        var waiterCount: Int { queues.reduce(0) { $0 + $1.count } }

        mutating func add(_ count: Int, for use: Use) {
            held += count
            if use.isConnection { connections += count }
        }

        func allows(_ use: Use) -> Bool {
            let limit = Int(getdtablesize())
            let hostShare = hostShare ?? min(limit / 4, 1024)
            guard use != .shortLived else { return held < limit - hostShare }
            if use.isConnection {
                if let loweredLimit, Instant.now < loweredLimit.until, connections >= loweredLimit.connections {
                    return false
                }
                // Files that wait for their requests must not keep those from running.
                if connections < max(1, limit / 16) { return true }
            }
            return held < limit - hostShare - hostShare / 2 - (use == .file ? limit / 16 : 0)
        }
    }

    package static let shared = DescriptorBudget()

    private let state = Mutex(State())
    private let shortage = Atomic(0)

    /// Whether an idle connection should make room.
    var isShort: Bool { shortage.load(ordering: .relaxed) > 0 }
    /// Whether even a connection with requests waiting for it should.
    var isStarving: Bool { shortage.load(ordering: .relaxed) > 1 }
    var waiterCount: Int { state.withLock { $0.waiterCount } }
    /// How many permits are out or waited for.
    package var claimCount: Int { state.withLock { $0.held + $0.waiterCount } }
    /// Grows while the waiters are being served.
    var grantCount: Int { state.withLock { $0.grantCount } }

    /// For a program that opens next to nothing of its own. Returns how many connections it can then have.
    package func claimProcess() -> Int {
        let hostShare = Socket.spareDescriptors
        return update { state in
            state.hostShare = hostShare
            return max(0, Int(getdtablesize()) - 2 * hostShare - state.held)
        }
    }

    /// `reclaim` is called from any thread when idle connections should be closed. Nil removes it.
    func setReclaimer(for owner: AnyObject, _ reclaim: (@Sendable () -> Void)?) {
        let id = ObjectIdentifier(owner)
        state.withLock { $0.reclaimers[id] = reclaim }
    }

    /// For a descriptor that cannot wait.
    func charge(_ use: Use = .shortLived) -> Permit {
        state.withLock { $0.add(1, for: use) }
        return Permit(use)
    }

    package func take(_ use: Use) -> Permit? {
        let isAllowed = state.withLock { state in
            guard state.queues[...use.rawValue].allSatisfy({ $0.count == 0 }), state.allows(use) else { return false }
            state.add(1, for: use)
            return true
        }
        if !isAllowed { reclaim() }
        return isAllowed ? Permit(use) : nil
    }

    /// `grant` may be called at once, and from any thread.
    func wait(for use: Use, grant: @escaping Grant) -> Int {
        defer { reclaim() }
        return update { state in
            state.lastTicket += 1
            state.queues[use.rawValue].append(grant, as: state.lastTicket)
            return state.lastTicket
        }
    }

    func cancel(_ ticket: Int) {
        _ = update { state in state.queues.indices.compactMap { state.queues[$0].remove(ticket) } }
    }

    /// Waits until `deadline`, but for no longer than `standstill` in which nobody is served.
    package func permit(
        for use: Use, until deadline: Instant, standstill: Interval = .forever, shutdown: Promise<Void>? = nil
    ) async throws -> Permit {
        if let permit = take(use) { return permit }
        let promise = Promise<Permit>()
        let ticket = wait(for: use) { promise.fulfil(with: .success($0)) }
        defer { cancel(ticket) }
        let timeout = SystemError(EMFILE).explained(.localResourcesExhausted, "get a descriptor in time")
        while true {
            let served = grantCount
            do {
                return try await ClientClock.system.wait(
                    for: promise, until: min(deadline, .now + standstill), orThrow: timeout, shutdown: shutdown)
            } catch {
                guard (error as? DirectError)?.code == timeout.code, Instant.now < deadline, grantCount != served else {
                    throw error
                }
            }
        }
    }

    /// The host has filled the table. For a second, new connections only take over from those that close.
    /// Returns when that ends, or nil if there is none to wait for but the caller's own, which it has not opened.
    func lowerLimit() -> Instant? {
        state.withLock { state in
            guard state.connections > 1 else { return nil }
            state.loweredLimit = (state.connections - 1, .now + .seconds(1))
            return state.loweredLimit?.until
        }
    }

    func serveWaiters() { update { _ in } }

    private func reclaim() {
        for reclaim in state.withLock({ Array($0.reclaimers.values) }) { reclaim() }
    }

    private func update<Result: Sendable>(_ change: (inout State) -> Result) -> Result {
        let (result, granted) = state.withLock { state in
            let result = change(&state)
            var granted: [(Grant, Use)] = []
            for use in Use.allCases {
                while let oldest = state.queues[use.rawValue].oldest, state.allows(use),
                    let grant = state.queues[use.rawValue].remove(oldest)
                {
                    state.add(1, for: use)
                    state.grantCount += 1
                    granted.append((grant, use))
                }
            }
            let isStarving = state.queues[...Use.firstConnection.rawValue].contains { $0.count > 0 }
            shortage.store(isStarving ? 2 : min(1, state.waiterCount), ordering: .relaxed)
            return (result, granted)
        }
        for (grant, use) in granted { grant(Permit(use)) }
        return result
    }
}

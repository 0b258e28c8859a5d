import DirectHTTP

extension DirectClient {
    /// As `testing`, but no time passes unless the test says so.
    static func onManualClock() -> DirectClient { onManualClock { _ in } }

    static func onManualClock(_ change: (inout Configuration) throws -> Void) rethrows -> DirectClient {
        try testing {
            $0.clock = .manual()
            try change(&$0)
        }
    }

    var clock: ClientClock { configuration.clock }

    /// Returns when the loops have run the timers that are due at the new time.
    ///
    /// Each snapshot is taken in a later turn than the one before. The first turn may have read the old time, and the
    /// second runs its timers after the snapshot.
    func advance(by interval: Interval) async {
        clock.advance(by: interval)
        for _ in 0..<3 { _ = await snapshot() }
    }

    /// Until so many requests wait for a connection that is being opened, so that their timeouts are running.
    func waitUntilConnecting(requests: Int = 1) async throws {
        try await poll {
            await snapshot().pools.contains { $0.openingConnections > 0 && $0.waitingRequests == requests }
        }
    }
}

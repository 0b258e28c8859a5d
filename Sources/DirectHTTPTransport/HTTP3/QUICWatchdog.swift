#if HTTP3
    import DirectHTTPCore

    /// Decides when a QUIC connection has waited too long for its server. It is told the time and touches nothing.
    struct QUICWatchdog {
        enum Finding {
            /// The limit on streams counts all that were ever opened (RFC 9000, section 4.6), and is not being raised.
            case outOfStreams
            /// Three probes in a row have gone unacknowledged. The path may yet recover.
            case stalled
            /// As over HTTP/2: silent for long, and then a packet was left unanswered.
            case dead
        }

        /// ngtcp2 sends the pings.
        var liveness: Liveness
        /// When the first packet since the last acknowledgement left. Other datagrams from the server prove nothing:
        /// one that cannot hear us keeps repeating itself.
        var unacknowledgedSince: Instant?
        var outOfStreamsSince: Instant?
        var hasStalled = false

        /// What will be found next, and when, unless the server acts first.
        func next(probeTimeout: Interval) -> (finding: Finding, time: Instant) {
            var next = (finding: Finding.outOfStreams, time: Instant.never)
            if let outOfStreamsSince { next.time = outOfStreamsSince + probeTimeout.scaled(by: 3) }
            guard let unacknowledgedSince else { return next }
            // Each probe waits twice as long as the last. On a short path a busy server can take longer than all three.
            let stall = unacknowledgedSince + max(probeTimeout.scaled(by: 1 + 2 + 4), .seconds(1))
            if !hasStalled, stall < next.time { next = (.stalled, stall) }
            let death = max(unacknowledgedSince, liveness.nextCheck) + liveness.timeout
            return death < next.time ? (.dead, death) : next
        }
    }
#endif

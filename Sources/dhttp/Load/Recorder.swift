import DirectHTTP

/// One loop's statistics. It is told the times.
struct Recorder {
    struct Times {
        let intended: Int
        /// When the client was called. The request may still have waited for a connection.
        let called: Int
        let ended: Int
    }

    var tallies: [Tally]
    private(set) var phases = PhaseTimes()
    private(set) var timeline = Timeline()
    private(set) var lastEnd = 0
    private(set) var firstFailure: Failure?

    init(endpointCount: Int) { tallies = Array(repeating: Tally(), count: endpointCount) }

    mutating func record(status: Int, _ metrics: RequestMetrics, at endpoint: Int, _ times: Times) {
        tallies[endpoint].statuses[status, default: 0] += 1
        var rest = recordLatency(times, queued: metrics.queueTime.microseconds, at: endpoint)
        recordTraffic(metrics, at: endpoint)
        if !metrics.isConnectionReused, let connection = metrics.connection {
            let connect = metrics.connectTime.microseconds
            let tls = metrics.tlsTime.microseconds
            phases.connect.record(connect)
            if connection.tls != nil { phases.tls.record(tls) }
            rest -= connect + tls
        }
        if let firstByte = metrics.firstByteTime?.microseconds {
            phases.firstByte.record(firstByte)
            phases.body.record(rest - firstByte)
        }
        timeline.record(
            at: times.ended, isResponse: true, isFailure: status >= 400, latency: times.ended - times.intended)
        lastEnd = times.ended
    }

    mutating func record(_ thrown: any Error, at endpoint: Int, _ times: Times) {
        let error = thrown as? DirectError
        lastEnd = times.ended
        guard error?.code != .cancelled, !(thrown is CancellationError) else {
            tallies[endpoint].interrupted += 1
            return
        }
        let kind = error?.code.description ?? "other"
        if tallies[endpoint].errors[kind] == nil {
            // Without its advice, which is about the flags of a transfer.
            let text = error?.descriptionWithoutAdvice ?? "\(thrown)"
            tallies[endpoint].errors[kind] = Tally.Errors(count: 0, example: text.shortened)
            firstFailure = firstFailure ?? Failure(exitCode: Failure(thrown).exitCode, text)
        }
        tallies[endpoint].errors[kind]?.count += 1
        if let metrics = error?.metrics { recordTraffic(metrics, at: endpoint) }
        // Leaving out a timeout would hide the slowest requests, and a quick refusal would flatter the rest.
        let isTimed = error?.code == .timedOut
        if isTimed {
            // One that never got a connection has spent all its time on trying to.
            let queued = error?.metrics.flatMap { $0.connection == nil ? nil : $0.queueTime.microseconds }
            _ = recordLatency(times, queued: queued ?? 0, at: endpoint)
        }
        timeline.record(
            at: times.ended, isResponse: false, isFailure: true, latency: isTimed ? times.ended - times.intended : nil)
    }

    /// Returns the time from the actual start.
    private mutating func recordLatency(_ times: Times, queued: Int, at endpoint: Int) -> Int {
        let started = min(times.called + queued, times.ended)
        tallies[endpoint].latency.record(times.ended - times.intended)
        tallies[endpoint].serviceTime.record(times.ended - started)
        phases.lag.record(started - times.intended)
        return times.ended - started
    }

    private mutating func recordTraffic(_ metrics: RequestMetrics, at endpoint: Int) {
        tallies[endpoint].bytesSent += metrics.bytesSent
        tallies[endpoint].bytesReceived += metrics.bytesReceived
        guard !metrics.isConnectionReused, let connection = metrics.connection else { return }
        tallies[endpoint].connections[connection.version.description, default: 0] += 1
        if connection.tls?.isResumed == true { tallies[endpoint].resumedConnections += 1 }
    }
}

import DirectHTTPCore

/// Waiting in a pool for a connection.
extension Exchange {
    func waits(in pool: OriginPool, as waiter: PoolState.WaiterID) {
        queue = (pool, waiter, pool.servedCount(for: self))
        state.lastProgress = canMove ? created : worker.loop.now
        setTimerWhileWaiting(from: state.lastProgress)
    }

    var canMove: Bool { worker === home }

    /// Goes on to a loop that has room. The pool has let go of it.
    func move(to other: Worker) {
        timer.cancel(on: worker.loop)
        worker.loop.exchangeCount -= 1
        worker.load(of: origin)?.add(-1)
        other.load(of: origin)?.add(1)
        queue = nil
        worker = other
        hasMoved.store(true, ordering: .releasing)
        other.loop.run(self, mayRunInline: false)
    }

    func checkQueueTimeout(now: Instant) {
        guard let (pool, _, servedBefore) = queue else { return }
        let connectEnd = pool.connectDeadline(of: self, waitingSince: created)
        guard now < connectEnd ?? .never else {
            return abort(
                DirectError(.timedOut, "connecting did not finish").connectTimedOut(after: options.connectTimeout))
        }
        let served = pool.servedCount(for: self)
        let isQueueing = pool.isQueueing(self)
        if served != servedBefore || !isQueueing { state.lastProgress = now }
        queue?.served = served
        guard now < queueEnd || !isQueueing else {
            let reason = options.queueTimeout.map { "within \($0)" } ?? "for \(worker.shared.settings.queueStandstill)"
            return abort(.limit(.timedOut, "no connection became free \(reason)", .queueTimeout).during(.queue))
        }
        setTimerWhileWaiting(from: now, noLaterThan: connectEnd ?? .never)
    }

    /// By default a request waits for as long as its queue moves.
    private var queueEnd: Instant {
        options.queueTimeout.map { created + $0 } ?? state.lastProgress + worker.shared.settings.queueStandstill
    }

    private func setTimerWhileWaiting(from now: Instant, noLaterThan limit: Instant = .never) {
        let check =
            now + max(min(options.connectTimeout, worker.shared.settings.queueStandstill.quarter), .milliseconds(1))
        let queueCheck = queueEnd > now ? queueEnd : now + .milliseconds(10)
        timer.set(at: min(options.deadline, limit, check, queueCheck), for: self, on: worker.loop)
    }
}

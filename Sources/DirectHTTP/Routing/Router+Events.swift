/// The events of an attempt.
extension Router {
    struct CurrentAttempt {
        /// Zero until the request goes out, which it never does for a cache hit or a preconnect.
        var number = 0
        var started: Instant?
        var isEndUnreported = false
    }

    @inline(never) mutating func reportStart(of attempt: inout Attempt) {
        current.number = call.nextAttemptNumber()
        guard observer != nil else { return }
        (current.started, current.isEndUnreported) = (engine.clock.now, true)
        observer?.tell(event(.requestStarted, of: attempt, .nothing))
    }

    /// Does nothing if the end has been reported.
    @inline(never) mutating func reportEnd(of attempt: Attempt, after error: any Error) {
        guard exchange(&current.isEndUnreported, with: false) else { return }
        let completed = (error as? DirectError).flatMap {
            $0.name == nil ? record.complete($0, for: attempt.request.url) : nil
        }
        observer?.tell(event(.attemptEnded, of: attempt, .error(completed ?? error), isTimed: true))
    }

    /// Ends the attempt, unless that has been done. The reply `isChosen` once the cache and hedging have passed it.
    @inline(__always) mutating func report(_ reply: borrowing Reply, to attempt: borrowing Attempt, isChosen: Bool) {
        guard observer != nil else { return }
        let head = ResponseHead(reply.head, url: attempt.request.url)
        // One event serves for both kinds, since a call without a cache or a hedge has them at the same moment.
        var event = event(
            .attemptEnded, of: attempt, .response(head, record.metrics(from: reply.body.summary)), isTimed: true)
        if exchange(&current.isEndUnreported, with: false) { observer?.tell(event) }
        event.kind = .responseReceived
        if isChosen { observer?.tell(event) }
    }

    func report(_ error: DirectError, of attempt: Attempt, retryDelay: Interval?) {
        guard error.code != .cancelled else { return }
        reporter(for: attempt)?.report(
            .attemptFailed, .failure(record.complete(error, for: attempt.request.url), retryDelay: retryDelay),
            at: engine.clock.now)
    }

    func report(_ head: IncomingHead, from body: any BodySource, of attempt: Attempt, retryDelay: Interval?) {
        var error = ResponseHead(head, url: attempt.request.url).refusal
        error.metrics = RequestMetrics(body.summary.metrics)
        report(error, of: attempt, retryDelay: retryDelay)
    }

    @inline(__always) func reporter(for attempt: Attempt) -> AttemptReporter? {
        guard let observer else { return nil }
        return AttemptReporter(
            observer: observer, call: call, sender: .attempt(attempt.request.parts, attempt.head),
            number: current.number, started: current.started ?? record.started)
    }

    func uploadObserver(for attempt: Attempt) -> (@Sendable (Int) -> Void)? {
        guard var total = attempt.request.parts.value.body.map({ $0.length }), let reporter = reporter(for: attempt)
        else { return nil }
        if case .length(let length) = attempt.head.content { total = length }
        return { [total] in
            reporter.report(.uploadProgressed, .progress(ClientEvent.Progress(completed: $0, total: total)))
        }
    }

    @inline(__always) private func event(
        _ kind: ClientEvent.Kind, of attempt: borrowing Attempt, _ subject: consuming ClientEvent.Subject,
        isTimed: Bool = false
    ) -> ClientEvent {
        ClientEvent(
            kind: kind, call: call, sender: .attempt(attempt.request.parts, attempt.head), subject: subject,
            attempt: current.number, elapsed: isTimed ? engine.clock.now - (current.started ?? record.started) : nil)
    }
}

import DirectHTTPCore

extension Exchange {
    /// Starts the exchange and waits until it has a head or has ended.
    package func run() async {
        guard !Task.isCancelled else {
            _ = mailbox.fail(ExchangeFailure(.cancelled.during(.queue)), metrics, now: created)
            return
        }
        if upload?.isStreamed == true { upload?.startTask { [self] in onLoop { [self] in resumeUpload() } } }
        home.load(of: origin)?.add(1)
        // A sleeping loop may have a close waiting for it, which it must see before a request that cannot be resent.
        _ = await waitForEvent { home.loop.run(self, mayRunInline: !hasBody && head.method.isIdempotent) }
    }

    /// For an exchange that `reportsConnection`: the connection, if that is all there is so far.
    package func takeNewConnection() -> ConnectionInfo? { mailbox.takeNewConnection() }

    /// Goes on waiting after `takeNewConnection`.
    package func awaitHead() async { _ = await waitForEvent {} }

    /// A head comes before a later failure, so the outcome does not depend on how the bytes were split. With neither,
    /// the exchange was a preconnect.
    package func takeHead() -> IncomingHead? { mailbox.takeHead() }

    package var failure: ExchangeFailure? { mailbox.failure }
}

extension Exchange: BodySource {
    package var summary: BodySummary { mailbox.summary }

    package func next() async throws -> [UInt8]? {
        while true {
            guard !Task.isCancelled else { throw DirectError.cancelled.during(.body) }
            switch try mailbox.take() {
            case .end:
                return nil
            case .nothingYet:
                try await wait()
            case .bytes(let bytes, let grant):
                report(taken: grant)
                return bytes
            }
        }
    }

    /// Lets the loop gather the rest, so that the reader wakes once however large the body is, unless it wants
    /// to hear of progress.
    package func collect(upTo limit: Int, progress: ((Int) -> Void)?) async throws -> [UInt8] {
        while true {
            switch try mailbox.collect(upTo: limit, reportsProgress: progress != nil) {
            case .whole(let body):
                return body
            case .gathering(let grant, let count):
                report(taken: grant)
                progress?(count)
                try await wait()
            }
        }
    }

    package func takeIfWhole(upTo limit: Int) -> [UInt8]? { mailbox.takeIfWhole(upTo: limit) }

    package func close() {
        if mailbox.close() { cancel() }
    }

    private func cancel() { onLoop { [self] in abort(.cancelled) } }

    private func onLoop(_ work: @escaping @Sendable () -> Void) {
        home.loop.submit { [self] in worker === home ? work() : worker.loop.submit(work) }
    }

    private func report(taken count: Int) {
        if count > 0 { onLoop { [self] in readerTook(count) } }
    }

    @inline(__always) private func wait() async throws(DirectError) {
        guard await waitForEvent(begin: {}) else { throw DirectError.secondReader }
    }

    /// False if another task is waiting already. `begin` runs once the reader can no longer miss an event.
    @inline(__always) private func waitForEvent(begin: () -> Void) async -> Bool {
        let reason = await withTaskCancellationHandler {
            await withUnsafeContinuation { continuation in
                mailbox.wakeOnEvent(continuation)
                begin()
            }
        } onCancel: {
            cancel()
        }
        // An exchange moves before its first event, if at all.
        return (reason == .byLoop && hasMoved.load(ordering: .acquiring) ? worker : home).loop.wokenReaders.note(reason)
    }
}

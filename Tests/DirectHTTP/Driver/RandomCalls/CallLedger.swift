import DirectHTTP

/// Counts the starts and ends of spans and calls, and keeps what the calls return.
final class CallLedger: Sendable {
    /// What must happen in some round, or the rounds have not tested it.
    enum Sight: CaseIterable {
        case retry, hedge, redirect, challenge, cookie, cacheHit, staleHit, gzip, upload, leasedWindow, echo
        case cancelled, timedOut, shutDown
    }

    let seen = Watched<Set<Sight>>([])
    /// Whatever is here must have given back what it took without being dropped.
    let kept = Watched<[any Sendable]>([])
    /// How often each has ended.
    private let spans = Watched<[Int]>([])
    /// Starts less ends, by call.
    private let calls = Watched<[Int: Int]>([:])
    /// Starts less ends, by call and number.
    private let attempts = Watched<[[Int?]: Int]>([:])

    var counts: [String: Int] {
        [
            "open spans": spans.value.count { $0 == 0 }, "spans that ended twice": spans.value.count { $0 > 1 },
            "calls without exactly one end": calls.value.values.count { $0 != 0 },
            "attempts without exactly one end": attempts.value.values.count { $0 != 0 },
        ]
    }

    func see(_ sight: Sight) { seen.update { _ = $0.insert(sight) } }

    func keep(_ value: any Sendable) { kept.update { $0.append(value) } }

    func trace(_ response: InterceptedResponse) {
        let span = spans.update { spans in
            spans.append(0)
            return spans.count - 1
        }
        response.onEnd { [spans] _, _ in spans.update { $0[span] += 1 } }
    }

    func observe(_ event: ClientEvent) {
        if event.kind == .callStarted { calls.update { $0[event.callID, default: 0] += 1 } }
        if event.kind == .callFinished || event.kind == .callFailed {
            calls.update { $0[event.callID, default: 0] -= 1 }
        }
        if event.kind == .requestStarted || event.kind == .attemptEnded {
            attempts.update {
                $0[[event.callID, event.attemptNumber], default: 0] += event.kind == .attemptEnded ? -1 : 1
            }
        }
        if event.kind == .hedgeStarted { see(.hedge) }
        if event.kind == .uploadProgressed { see(.upload) }
        if ReceiveWindow.leasedBytes > 0 { see(.leasedWindow) }
        if event.response?.redirects.isEmpty == false { see(.redirect) }
        if event.kind == .callFinished, let metrics = event.metrics {
            if metrics.retryCount > 0 { see(.retry) }
            if metrics.cacheStatus == .hit { see(.cacheHit) }
            if metrics.cacheStatus == .stale { see(.staleHit) }
            if metrics.contentEncoding != nil { see(.gzip) }
        }
    }

    func note(_ error: any Error) {
        keep(error)
        let sights: [DirectError.Code: Sight] = [
            .cancelled: .cancelled, .timedOut: .timedOut, .clientShutDown: .shutDown,
        ]
        if let code = (error as? DirectError)?.code, let sight = sights[code] { see(sight) }
    }
}

import DirectHTTP
import Synchronization

/// The rules of `--limit-rate` and `--speed-limit` for one body. It is told the time since that began.
struct SpeedRule: Sendable {
    let pace: PaceArguments
    private var due = Duration.zero
    private var window = (start: Duration.zero, bytes: 0)

    init(_ pace: PaceArguments) { self.pace = pace }

    /// A tenth of a second's worth, so that the flow is even.
    var pieceSize: Int { pace.maxRate > 0 ? max(1, pace.maxRate / 10) : .max }

    /// Returns how long to wait before more may pass.
    mutating func pass(_ count: Int, at now: Duration) throws(DirectError) -> Duration {
        window.bytes += count
        if let limit = pace.speedLimit, case let elapsed = now - window.start, elapsed >= limit.time {
            guard Double(window.bytes) >= Double(limit.rate) * elapsed.seconds else {
                throw Self.timeout(
                    "less than \(limit.rate) bytes moved a second", "Lower --speed-limit, or raise --speed-time.")
            }
            window = (now, 0)
        }
        guard pace.maxRate > 0 else { return .zero }
        // The client cannot end a wait of ours.
        guard now < pace.maxTime ?? .unlimited else {
            throw Self.timeout("the transfer did not finish in the time allowed", "Raise --max-time or --limit-rate.")
        }
        // A pause earns at most a second's burst.
        due = max(due, now - .seconds(1)) + .seconds(Double(count) / Double(pace.maxRate))
        return max(.zero, due - now)
    }

    private static func timeout(_ reason: String, _ advice: String) -> DirectError {
        DirectError(.timedOut, reason, advice: advice, phase: .body)
    }
}

/// Holds one body to a `SpeedRule`. A total silence is the client's to time.
final class Throttle: Sendable {
    private let rule: Mutex<SpeedRule>
    private let started = ContinuousClock.now

    /// Nil if there is nothing to hold it to.
    init?(_ pace: PaceArguments) {
        guard pace.maxRate > 0 || pace.speedLimit != nil else { return nil }
        rule = Mutex(SpeedRule(pace))
    }

    func pass(_ bytes: [UInt8], to write: ([UInt8]) async throws -> Void) async throws {
        var rest = bytes[...]
        while !rest.isEmpty {
            let piece = rest.prefix(rule.withLock { $0.pieceSize })
            rest = rest.dropFirst(piece.count)
            try await write(Array(piece))
            let wait = try rule.withLock { try $0.pass(piece.count, at: .now - started) }
            if wait > .zero { try await Task.sleep(for: wait) }
        }
    }
}

extension DirectRequest.Body {
    private struct ThrottledSink: BodySink {
        let throttle: Throttle
        let sink: any BodySink

        func write(_ bytes: [UInt8]) async throws { try await throttle.pass(bytes) { try await sink.write($0) } }
        func setTrailers(_ trailers: HeaderFields) { sink.setTrailers(trailers) }
    }

    func throttled(to pace: PaceArguments) -> Self {
        guard Throttle(pace) != nil else { return self }
        var body = Self(length: length, isReplayable: isReplayable) { sink in
            try await source.write(to: Throttle(pace).map { ThrottledSink(throttle: $0, sink: sink) } ?? sink)
        }
        body.contentType = contentType
        return body
    }
}

import DirectHTTP
import Synchronization

/// What the client's side does or meets on purpose. A run in which one never happens has not tested it.
enum Event: String, CaseIterable {
    case resolverFailed = "resolver: failure"
    case resolverSilent = "resolver: outage"
    case sickAnswer = "server: 503 from a sick address"
    case descriptorsScarce = "process: descriptors scarce"
    case addressWithdrawn = "resolver: address withdrawn"
    case triedSilentAddress = "connect: SYN dropped"
    case triedRefusingAddress = "connect: refused"
    case cancelled = "caller: cancelled"
    case abandoned = "caller: left a body unread"
    case deadlinePassed = "caller: tight deadline"
    case resent = "client: sent again"
    case hedged = "client: hedged"
    case trustRotated = "client: trust rotated"
    case messageEchoed = "WebSocket: message echoed"
    case webSocketBroken = "WebSocket: broken"
    case clientDropped = "client: dropped"
    case clientShutDown = "client: shut down in use"
}

/// The run's counts.
enum Tally {
    private enum Wire: String, CaseIterable {
        case cleartext = "HTTP/1.1, cleartext"
        case http1 = "HTTP/1.1, TLS"
        case http2 = "HTTP/2, TLS"
        case http3 = "HTTP/3"
    }

    /// A count for each case. It takes no lock, which would order the threads and hide races from the sanitizer.
    private struct Counts<Key: CaseIterable & Hashable & Sendable & RawRepresentable<String>> {
        private final class Count: Sendable {
            let value = Atomic(0)
        }

        private let counts = Dictionary(uniqueKeysWithValues: Key.allCases.map { ($0, Count()) })

        func add(_ key: Key) { counts[key]!.value.add(1, ordering: .relaxed) }

        func lines(in section: String) -> [String] {
            Key.allCases.map { "\(section)\t\($0.rawValue)\t\(counts[$0]!.value.load(ordering: .relaxed))" }
        }
    }

    private static let events = Counts<Event>()
    private static let kinds = Counts<Job.Kind>()
    private static let wires = Counts<Wire>()
    private static let errors = Mutex<[DirectError.Code: Int]>([:])

    static func count(_ event: Event) { events.add(event) }

    static func count(_ error: DirectError) { errors.withLock { $0[error.code, default: 0] += 1 } }

    static func count(verified kind: Job.Kind, _ metrics: RequestMetrics) {
        guard let connection = metrics.connection else { fail("a response names no connection") }
        kinds.add(kind)
        wires.add(
            connection.tls == nil
                ? .cleartext : connection.version == .http3 ? .http3 : connection.version == .http2 ? .http2 : .http1)
        if metrics.resendCount > 0 { count(.resent) }
        guard !metrics.isConnectionReused else { return }
        for attempt in connection.failedAttempts {
            if attempt.endpoint.address == ShiftingResolver.silent { count(.triedSilentAddress) }
            if attempt.endpoint.address == ShiftingResolver.refusing { count(.triedRefusingAddress) }
        }
    }

    /// A section, a name and a count on each line, with the zeros.
    static var lines: [String] {
        kinds.lines(in: "verified") + wires.lines(in: "over")
            + errors.withLock { $0.map { "error\t\($0)\t\($1)" } }.sorted() + events.lines(in: "fault")
    }
}

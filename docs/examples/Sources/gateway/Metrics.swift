import DirectHTTP
import Synchronization

/// Counts the client's events, and writes them with its snapshot as Prometheus text. No label's value comes from a peer.
final class Metrics: Sendable {
    private let counters = Mutex<[String: Int]>([:])

    @Sendable func count(_ event: ClientEvent) {
        let labels = #"kind="\#(event.label ?? "")",upstream="\#(event.endpoint?.description ?? "")""#
        let series: String
        if event.kind == .responseReceived, let status = event.response?.status {
            series = #"gateway_responses_total{\#(labels),status="\#(status.code)"}"#
        } else if event.kind == .attemptFailed, let error = event.error as? DirectError {
            series = #"gateway_failed_attempts_total{\#(labels),error="\#(error.code)"}"#
        } else {
            return
        }
        counters.withLock { $0[series, default: 0] += 1 }
    }

    func text(with snapshot: ClientSnapshot) -> String {
        var values = counters.withLock { $0 }
        values["gateway_waiting_requests"] = snapshot.pools.map(\.waitingRequests).reduce(0, +)
        values["gateway_active_requests"] = snapshot.pools.flatMap(\.connections).map(\.activeRequests).reduce(0, +)
        for address in snapshot.addresses {
            values[#"gateway_upstream_healthy{upstream="\#(address.endpoint)"}"#] = address.isHealthy ? 1 : 0
        }
        return values.map { "\($0) \($1)\n" }.sorted().joined()
    }
}

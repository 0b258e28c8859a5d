import DirectHTTP
import Synchronization

/// Keeps the hops of one transfer as they happen, and shows them and its progress on the terminal.
final class TransferObserver: Sendable {
    private let number: Int
    private let verbose: Verbose?
    private let progress: ProgressBar?
    private let state = Mutex<(lastRequest: DirectRequest?, hops: [TransferSummary.Hop])>((nil, []))

    init(number: Int, verbose: Verbose?, progress: ProgressBar?) {
        self.number = number
        self.verbose = verbose
        self.progress = progress
    }

    var lastRequest: DirectRequest? { state.withLock { $0.lastRequest } }
    var hops: [TransferSummary.Hop] { state.withLock { $0.hops } }

    func observe(_ event: ClientEvent) {
        if let amount = event.progress {
            progress?.update(number, to: amount, isUpload: event.kind == .uploadProgressed)
        } else if event.kind == .requestStarted {
            let next = event.request
            let previous = state.withLock { exchange(&$0.lastRequest, with: next) }
            if let previous { verbose?.showDroppedHeaders(from: previous, to: next) }
        } else if event.kind == .responseReceived, let head = event.response, let metrics = event.metrics {
            state.withLock { $0.hops.append(TransferSummary.Hop(head: head, metrics: metrics)) }
            verbose?.show(lastRequest, metrics: metrics, response: head)
        } else if event.kind == .attemptFailed, let error = event.error as? DirectError {
            if error.phase != .body, error.code != .unexpectedStatus {
                verbose?.show(lastRequest, metrics: error.metrics, response: nil)
            }
            if let delay = event.retryDelay { verbose?.showRetry(after: error, in: delay) }
        }
    }
}

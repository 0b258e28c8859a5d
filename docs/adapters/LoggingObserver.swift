import DirectHTTP
import Logging

/// Logs to the request's own logger if it has one attached. URLs and errors are described without secrets.
func loggingObserver(fallback: Logger) -> @Sendable (ClientEvent) -> Void {
    { event in
        let levels: [ClientEvent.Kind: Logger.Level] = [
            .callFinished: .debug, .attemptFailed: .notice, .callFailed: .warning,
        ]
        guard let level = levels[event.kind] else { return }
        let logger = event.request.attachments[Logger.self] ?? fallback
        guard level >= logger.logLevel else { return }
        let facts: [String: (any CustomStringConvertible)?] = [
            "call": event.callID, "attempt": event.attemptNumber, "method": event.request.method.rawValue,
            "url": event.request.url, "address": event.endpoint, "status": event.response?.status.code,
            "duration": event.duration, "retry.delay": event.retryDelay, "error": event.error.map { "\($0)" },
        ]
        logger.log(level: level, "\(event.kind)", metadata: facts.compactMapValues { $0.map { "\($0)" } })
    }
}

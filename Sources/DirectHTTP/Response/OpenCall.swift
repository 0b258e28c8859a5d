import Synchronization

/// What is left of a call once `open` has returned. It keeps the client's loops running, and ends with the body.
final class OpenCall: Sendable {
    private let engine: Engine
    private let request: DirectRequest
    private let observation: Observation?
    private let response: InterceptedResponse
    private let hasEnded = Atomic(false)

    init(_ response: InterceptedResponse, to request: DirectRequest, engine: Engine, observation: Observation?) {
        self.response = response
        self.request = request
        self.engine = engine
        self.observation = observation
    }

    deinit { close() }

    /// The body stays readable, and goes on saying that it has ended.
    func bodyEnded() {
        response.body.replaced?.close()
        report(nil)
    }

    func close(after error: (any Error)? = nil) {
        report(error)
        response.body.close()
    }

    private func report(_ error: (any Error)?) {
        guard !hasEnded.exchange(true, ordering: .relaxed) else { return }
        if let error {
            observation?.report(.callFailed, of: .caller(request), .error(error))
        } else {
            observation?.report(.callFinished, of: .caller(request), .response(response.head, response.body.metrics))
        }
    }
}

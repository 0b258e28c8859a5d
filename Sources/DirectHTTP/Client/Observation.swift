import Synchronization

/// Tells one call's events to its observers. A call without any has no observation, and builds no event.
struct Observation: Sendable {
    typealias Observer = @Sendable (ClientEvent) -> Void

    private static let lastCallID = Atomic(0)

    private let observers: [Observer]
    private let callID: Int
    private let label: String?

    init?(of request: DirectRequest, in engine: Engine) {
        let own = request.ownOptions
        observers = own?.value.observer.map { engine.observers + [$0] } ?? engine.observers
        guard !observers.isEmpty else { return nil }
        callID = Self.lastCallID.wrappingAdd(1, ordering: .relaxed).newValue
        label = own?.value.label ?? engine.options.value.label
    }

    @inline(__always) func report(
        _ kind: ClientEvent.Kind, of sender: consuming ClientEvent.Sender,
        _ subject: consuming ClientEvent.Subject = .nothing
    ) {
        let event = ClientEvent(kind: kind, callID: callID, label: label, sender: sender, subject: subject)
        for observer in observers { observer(event) }
    }

    func uploadReporter(of attempt: Attempt) -> @Sendable (Int) -> Void {
        { completed in
            var total: Int?
            if case .length(let length) = attempt.head.content { total = length }
            let progress = ClientEvent.Progress(completed: completed, total: total ?? attempt.request.body?.length)
            report(.uploadProgressed, of: .attempt(attempt), .progress(progress))
        }
    }
}

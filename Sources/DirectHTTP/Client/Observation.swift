import Synchronization

/// Tells one call's events to its observers. A call without any has no observation, and builds no event.
struct Observation: Sendable {
    typealias Observer = @Sendable (ClientEvent) -> Void

    private static let lastCallID = Atomic(0)

    private let observers: [Observer]
    private let callID: Int

    init?(_ client: [Observer], and request: Observer?) {
        observers = request.map { client + [$0] } ?? client
        guard !observers.isEmpty else { return nil }
        callID = Self.lastCallID.wrappingAdd(1, ordering: .relaxed).newValue
    }

    func report(_ kind: ClientEvent.Kind, _ subject: consuming ClientEvent.Subject) {
        let event = ClientEvent(kind: kind, callID: callID, subject: subject)
        for observer in observers { observer(event) }
    }

    func uploadReporter(of total: Int?) -> @Sendable (Int) -> Void {
        { report(.uploadProgressed, .progress(ClientEvent.Progress(completed: $0, total: total))) }
    }
}

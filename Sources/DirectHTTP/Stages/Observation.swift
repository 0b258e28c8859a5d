import Synchronization

/// Tells one call's events to its observers. A call without any has no such object, and builds no event.
final class Observation: Sendable {
    typealias Observer = @Sendable (ClientEvent) -> Void

    private static let lastCallID = Atomic(0)

    private let observers: [Observer]
    private let callID = lastCallID.wrappingAdd(1, ordering: .relaxed).newValue

    init(_ observers: [Observer]) { self.observers = observers }

    func report(_ kind: ClientEvent.Kind, _ fill: (inout ClientEvent) -> Void) {
        var event = ClientEvent(kind: kind, callID: callID)
        fill(&event)
        for observer in observers { observer(event) }
    }

    func reportStart(of request: DirectRequest, as head: OutgoingHead) {
        var request = request
        request.headerFields = head.allHeaders
        report(.requestStarted) { $0.request = request }
    }

    func reportProgress(_ kind: ClientEvent.Kind, _ completed: Int, of total: Int?) {
        report(kind) { $0.progress = ClientEvent.Progress(completed: completed, total: total) }
    }
}

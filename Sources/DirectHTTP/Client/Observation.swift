import Synchronization

/// Tells one call's events to its observers. A call without any has no observation, and builds no event.
struct Observation: Sendable {
    private static let lastCallID = Atomic(0)

    private let clientObserver: Observer?
    /// Those that the caller and the interceptors have set. The last hears of each event, and all hear of the end.
    private var ownObservers: [Observer]
    private let callID: Int
    private let label: String?

    /// `call` is what has been observed so far. Interceptors may since have set another observer or label.
    init?(of request: DirectRequest, in engine: Engine, continuing call: Observation? = nil) {
        let given = request.ownOptions?.boxedObserver
        clientObserver = engine.observer
        guard clientObserver != nil || given != nil || call != nil else { return nil }
        ownObservers = call?.ownObservers ?? []
        if let given, given !== ownObservers.last { ownObservers.append(given) }
        callID = call?.callID ?? Self.lastCallID.wrappingAdd(1, ordering: .relaxed).newValue
        label = request.ownOptions?.label ?? call?.label ?? engine.options.label
    }

    @inline(__always) func report(
        _ kind: ClientEvent.Kind, of sender: consuming ClientEvent.Sender,
        _ subject: consuming ClientEvent.Subject = .nothing
    ) {
        let event = event(kind, of: sender, subject)
        clientObserver?.tell(event)
        ownObservers.last?.tell(event)
    }

    func reportEnd(_ kind: ClientEvent.Kind, of request: DirectRequest, _ subject: ClientEvent.Subject) {
        var event = event(kind, of: .caller(request), subject)
        clientObserver?.tell(event)
        if ownObservers.count > 1 { event.told = Observer.Told() }
        for observer in ownObservers.reversed() { observer.tell(event) }
    }

    @inline(__always) private func event(
        _ kind: ClientEvent.Kind, of sender: consuming ClientEvent.Sender, _ subject: consuming ClientEvent.Subject
    ) -> ClientEvent {
        if !ownObservers.isEmpty { sender.request.options.observer = nil }
        return ClientEvent(kind: kind, callID: callID, label: label, sender: sender, subject: subject)
    }

    func uploadReporter(for sender: ClientEvent.Sender) -> @Sendable (Int) -> Void {
        { completed in
            var total: Int?
            if case .length(let length) = sender.head?.content { total = length }
            let progress = ClientEvent.Progress(completed: completed, total: total ?? sender.request.body?.length)
            report(.uploadProgressed, of: sender, .progress(progress))
        }
    }
}

/// Gives an observer an identity. An interceptor's observer may pass events on to the one that it replaced, which must
/// still hear of the call's end only once.
final class Observer: Sendable {
    final class Told: Sendable {
        let observers = Mutex<Set<ObjectIdentifier>>([])
    }

    private let handler: @Sendable (ClientEvent) -> Void

    init(_ handler: @escaping @Sendable (ClientEvent) -> Void) { self.handler = handler }

    func tell(_ event: ClientEvent) {
        if event.told?.observers.withLock({ $0.insert(ObjectIdentifier(self)).inserted }) != false { handler(event) }
    }
}

import Synchronization

/// The observers of one call: the client's, and those that the caller and the interceptors have set.
struct Observation {
    /// An interceptor's observer may pass events on to the one that it replaced, which must still hear of the call's
    /// end only once.
    final class End: Sendable {
        let label: String?
        fileprivate let told = Mutex<Set<ObjectIdentifier>>([])

        init(label: String?) { self.label = label }
    }

    /// Tells the client's observer and the last of the call's own. Nil if there is neither, and no event is built.
    private(set) var observer: Observer?
    /// Nil while requests have brought neither an observer nor another label.
    private var own: (observers: [Observer], label: String?)?

    init(by observer: Observer?) { self.observer = observer }

    mutating func add(from options: CopyOnWrite<RequestOptions>, to call: Call, beside client: Observer?) {
        if let label = options.label, label != own?.label ?? call.label { own = (own?.observers ?? [], label) }
        guard let given = options.value.boxedObserver, given !== own?.observers.last else { return }
        own = ((own?.observers ?? []) + [given], own?.label)
        observer =
            client.map { client in
                Observer { event in
                    client.tell(event)
                    given.tell(event)
                }
            } ?? given
    }

    /// Whoever has heard of the call hears of its end.
    func reportEnd(
        _ kind: ClientEvent.Kind, of call: Call, _ subject: consuming ClientEvent.Subject, after elapsed: Interval
    ) {
        guard let own, own.observers.count > 1 || own.label != nil else {
            observer?.tell(ClientEvent(kind: kind, call: call, sender: .caller, subject: subject, elapsed: elapsed))
            return
        }
        let event = ClientEvent(
            kind: kind, call: call, sender: .end(End(label: own.label)), subject: subject, elapsed: elapsed)
        observer?.tell(event)
        for observer in own.observers.reversed() { observer.tell(event) }
    }
}

/// Gives an observer an identity.
final class Observer: Sendable {
    private let handler: @Sendable (ClientEvent) -> Void

    init(_ handler: @escaping @Sendable (ClientEvent) -> Void) { self.handler = handler }

    func tell(_ event: ClientEvent) {
        if case .end(let end) = event.sender, !end.told.withLock({ $0.insert(ObjectIdentifier(self)).inserted }) {
            return
        }
        handler(event)
    }
}

/// Reports an attempt's events from where the attempt itself is not at hand: its upload and its response's body.
struct AttemptReporter: Sendable {
    let observer: Observer
    let call: Call
    let sender: ClientEvent.Sender
    let number: Int
    let started: Instant

    @inline(__always) func report(
        _ kind: ClientEvent.Kind, _ subject: consuming ClientEvent.Subject, at now: Instant? = nil
    ) {
        observer.tell(
            ClientEvent(
                kind: kind, call: call, sender: sender, subject: subject, attempt: number,
                elapsed: now.map { $0 - started }))
    }
}

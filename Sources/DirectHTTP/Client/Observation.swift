import Synchronization

/// Tells one call's events to its observers. A call without any has no observation, and builds no event.
struct Observation: Sendable {
    typealias Observer = @Sendable (ClientEvent) -> Void

    private static let lastCallID = Atomic(0)

    private let clientObserver: Observer?
    private let ownObserver: Observer?
    private let callID: Int
    private let label: String?

    /// `call` is that of the caller's request, which interceptors may since have given an observer or a label.
    init?(of request: DirectRequest, in engine: Engine, continuing call: Observation? = nil) {
        var (observer, label) = (call?.ownObserver, call?.label)
        if let own = request.ownOptions {
            if let given = Self.observer(in: own) { observer = given }
            if let given = own.label { label = given }
        }
        ownObserver = observer
        clientObserver = engine.observer
        guard clientObserver != nil || ownObserver != nil else { return nil }
        callID = call?.callID ?? Self.lastCallID.wrappingAdd(1, ordering: .relaxed).newValue
        self.label = label ?? Settings(client: engine.options).label
    }

    /// Inlined, it would copy all the options, and a key path would allocate a thunk.
    @inline(never) private static func observer(in options: CopyOnWrite<RequestOptions>) -> Observer? {
        options.value.observer
    }

    @inline(__always) func report(
        _ kind: ClientEvent.Kind, of sender: consuming ClientEvent.Sender,
        _ subject: consuming ClientEvent.Subject = .nothing
    ) {
        if ownObserver != nil { sender.request.options.observer = nil }
        let event = ClientEvent(kind: kind, callID: callID, label: label, sender: sender, subject: subject)
        clientObserver?(event)
        ownObserver?(event)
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

extension DirectRequest {
    /// Values that travel with a request, one of each type.
    ///
    ///     struct Tenant { let name: String }
    ///     request.attachments[Tenant.self] = Tenant(name: "acme")
    ///     configuration.options.observer = { event in print(event.request.attachments[Tenant.self]?.name ?? "") }
    public struct Attachments: Sendable, CustomReflectable {
        /// Nil while empty, so that a request without any counts no references for them.
        private var values: [ObjectIdentifier: any Sendable]?

        /// The value of this type. Setting nil removes it.
        public subscript<Value: Sendable>(type: Value.Type) -> Value? {
            get { values?[ObjectIdentifier(type)].flatMap { $0 as? Value } }
            set {
                if values == nil { values = [:] }
                values?[ObjectIdentifier(type)] = newValue.map { $0 }
            }
        }

        /// An empty mirror, so that `dump` shows no secret.
        public var customMirror: Mirror { Mirror(self, children: []) }
    }
}

extension DirectError {
    /// The answer that an error keeps.
    ///
    ///     do { try await client.send(request).validated() } catch let error as DirectError {
    ///         if let response = error.response, response.status == .unprocessableContent { print(response.text) }
    ///     }
    public struct Response: Sendable, CustomStringConvertible, CustomReflectable {
        package static let bodyLimit = 64 << 10

        /// The status.
        public let status: ResponseStatus
        /// The headers.
        public let headerFields: HeaderFields
        /// The decoded body, up to 64 KiB of it.
        public let body: [UInt8]
        /// Whether ``body`` holds the whole body of the response.
        public let isBodyWhole: Bool

        /// Keeps the first 64 KiB of `body`.
        public init(
            status: ResponseStatus, headerFields: HeaderFields = [:], body: [UInt8] = [], isBodyWhole: Bool = true
        ) {
            self.status = status
            self.headerFields = headerFields
            self.body = Array(body.prefix(Self.bodyLimit))
            self.isBodyWhole = isBodyWhole && body.count <= Self.bodyLimit
        }

        /// The status and headers, without secrets, and the size of the body.
        public var description: String { "\(status) \(headerFields), a body of \(body.count) bytes" }

        /// An empty mirror, so that `dump` shows no secret.
        public var customMirror: Mirror { Mirror(self, children: []) }
    }
}

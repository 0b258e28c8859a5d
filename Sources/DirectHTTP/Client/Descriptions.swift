// What `print` and `dump` show of messages. `Redactor` decides for URLs and headers, and bodies show only their size.

extension DirectRequest: CustomStringConvertible, CustomReflectable {
    /// The method, URL and headers, without secrets.
    public var description: String {
        "\(method.rawValue.printable) \(url) \(headerFields)" + (body.map { ", \($0)" } ?? "")
    }

    /// An empty mirror, so that `dump` shows no secret.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension DirectRequest.Body: CustomStringConvertible, CustomReflectable {
    /// The body's size, without its contents.
    public var description: String { length.map { "a body of \($0) bytes" } ?? "a body of unknown length" }

    /// An empty mirror, so that `dump` shows no contents.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension DirectResponse: CustomStringConvertible, CustomReflectable {
    /// The status, URL and headers, without secrets, and the size of the body.
    public var description: String { "\(status) from \(url) \(headerFields), a body of \(body.count) bytes" }

    /// An empty mirror, so that `dump` shows no secret.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension StreamedBody: CustomStringConvertible, CustomReflectable {
    /// A fixed text, which shows no contents.
    public var description: String { "a streamed body" }

    /// An empty mirror, so that `dump` shows no contents.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension ClientEvent: CustomStringConvertible, CustomReflectable {
    /// The kind, the call and what the event is about, without secrets.
    public var description: String {
        let about =
            response.map { "\($0.status) from \($0.url) \($0.headerFields)" }
            ?? progress.map { "\($0.completed) bytes" } ?? error.map { "\($0)" } ?? request.description
        return "\(kind) of call \(callID): \(about)"
    }

    /// An empty mirror, so that `dump` shows no secret.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension FormPart: CustomStringConvertible, CustomReflectable {
    /// A fixed text, which shows no contents.
    public var description: String { "a form part" }

    /// An empty mirror, so that `dump` shows no contents.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension DirectWebSocket: CustomReflectable {
    /// An empty mirror, so that `dump` shows no message, and reads nothing that a loop is writing.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

extension DirectClient: CustomReflectable {
    /// An empty mirror, so that `dump` shows no message, and reads nothing that a loop is writing.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

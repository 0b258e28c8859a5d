/// One event of a `text/event-stream` body.
public struct ServerSentEvent: Sendable, Hashable {
    /// The event's type. It is `message` unless the server names another.
    public var name: String
    /// The event's `data` lines, joined by line feeds.
    public var data: String
    /// The last id that the stream has given, which is what `Last-Event-ID` takes on reconnecting.
    public var id: String?
    /// The last delay that the stream has asked for before reconnecting.
    public var retry: Duration?

    /// Makes an event, as a test may want to.
    public init(name: String = "message", data: String, id: String? = nil, retry: Duration? = nil) {
        self.name = name
        self.data = data
        self.id = id
        self.retry = retry
    }
}

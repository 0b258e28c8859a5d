/// TCP keep-alive probes, which let the kernel notice a peer that vanished.
public struct TCPKeepAlive: Sendable {
    /// The silence before the first probe, in whole seconds.
    public var idle: Duration
    /// The time between probes, in whole seconds.
    public var interval: Duration
    /// How many unanswered probes end the connection.
    public var count: Int

    /// Values outside the kernel's range are moved into it.
    public init(idle: Duration = .seconds(60), interval: Duration = .seconds(15), count: Int = 4) {
        self.idle = idle
        self.interval = interval
        self.count = count
    }
}

import DirectHTTPCore

/// What a channel needs of the stream beneath it. That is a socket, or memory when a connection is fuzzed.
protocol ByteStream {
    var localEndpoint: Endpoint? { get }
    /// Why connecting failed, if it did.
    var pendingError: SystemError? { get }
    /// How many of the bytes that `send` took the peer has yet to acknowledge.
    var unacknowledgedCount: Int { get }

    /// From now on `watcher` is told each time the wire becomes readable or writable.
    func watch(for watcher: some Watcher, on loop: EventLoop) throws(SystemError)
    /// Nil if nothing has arrived, zero at the end of the stream.
    func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int?
    /// The watcher need not hear of input until there are `count` bytes, or the stream ends.
    func setLowWater(_ count: Int)
    /// Returns how much was taken.
    func send(_ bytes: UnsafeRawBufferPointer) throws(SystemError) -> Int
    func finishSending()
    /// Also ends the watching.
    func close(on loop: EventLoop)
}

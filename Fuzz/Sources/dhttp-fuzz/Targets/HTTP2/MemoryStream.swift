import Glibc

@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Stands where the socket would. The script decides what arrives and how much the peer reads.
final class MemoryStream: ByteStream {
    let localEndpoint: Endpoint? = nil
    let pendingError: SystemError? = nil
    let unacknowledgedCount = 0

    /// All that the channel has sent, and all that it has received.
    private(set) var sent: [UInt8] = []
    private(set) var received: [UInt8] = []
    /// Whether the channel has closed the wire, or its half of it.
    private var isFinished = false
    private var watcher: (any Watcher)?
    private var arriving: [UInt8] = []
    private var room = Int.max
    private var end: Result<Void, SystemError>?

    // MARK: The peer's side

    func deliver(_ bytes: [UInt8]) {
        guard end == nil else { return }
        arriving += bytes
        notify(isReadable: true)
    }

    /// The peer reads this much more and then stops.
    func allow(_ count: Int) {
        room = count
        if count > 0 { notify(isWritable: true) }
    }

    func hangUp(resetting: Bool) {
        end = end ?? (resetting ? .failure(SystemError(ECONNRESET)) : .success(()))
        notify(isReadable: true)
    }

    private func notify(isReadable: Bool = false, isWritable: Bool = false) {
        watcher?.descriptorBecameReady(
            Readiness(isReadable: isReadable, isWritable: isWritable, isHungUp: end != nil, mayStopShort: false))
    }

    // MARK: The channel's side

    func watch(for watcher: some Watcher, on _: EventLoop) { self.watcher = watcher }

    func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int? {
        guard !arriving.isEmpty else { return try end?.get() == nil ? nil : 0 }
        let piece = Array(arriving.prefix(buffer.count))
        piece.withUnsafeBytes { buffer.copyMemory(from: $0) }
        arriving.removeFirst(piece.count)
        received += piece
        return piece.count
    }

    /// Telling the watcher early is always allowed.
    func setLowWater(_ count: Int) { require(count >= 1, "a low-water mark is positive") }

    func send(_ bytes: UnsafeRawBufferPointer) throws(SystemError) -> Int {
        require(!isFinished, "nothing is sent after the close")
        try end?.get()
        let count = min(room, bytes.count)
        sent.append(bytes: UnsafeRawBufferPointer(rebasing: bytes[..<count]))
        room -= count
        return count
    }

    func finishSending() { isFinished = true }

    func close(on _: EventLoop) { (isFinished, watcher) = (true, nil) }
}

import DirectHTTPCore

/// One message and its reply on a socket of their own, so that the kernel picks a fresh random port each time.
///
/// Unchecked: all that changes is touched only on the loop.
package final class RoundTrip: Watcher, TimerTarget, @unchecked Sendable {
    package enum Carrier: Sendable {
        case udp
        /// Each message follows its length in two bytes.
        case tcp
    }

    /// Keeps a flood from holding the loop.
    private static let maxStrays = 256

    private let carrier: Carrier
    private let loop: EventLoop
    private let isReply: @Sendable ([UInt8]) -> Bool
    private let reply = Promise<[UInt8]>()
    private var socket: Socket?
    private var timer = LoopTimer()
    private var unsent: ArraySlice<UInt8> = []
    private var received: [UInt8] = []
    private var strays = 0

    /// Messages that fail `isReply` are dropped, and the wait goes on.
    package init(over carrier: Carrier, on loop: EventLoop, isReply: @escaping @Sendable ([UInt8]) -> Bool) {
        self.carrier = carrier
        self.loop = loop
        self.isReply = isReply
    }

    /// Call it once, with less than 64 KiB.
    package func send(_ message: [UInt8], to endpoint: Endpoint, options: ConnectionOptions, until deadline: Instant)
        async throws -> [UInt8]
    {
        let permit = try await DescriptorBudget.shared.permit(for: .shortLived, until: deadline)
        loop.submit { self.start(message, to: endpoint, options: options, deadline: deadline, permit: permit) }
        defer { loop.submit { self.finish(.failure(DirectError.cancelled)) } }
        return try await reply.value
    }

    private func start(
        _ message: [UInt8], to endpoint: Endpoint, options: ConnectionOptions, deadline: Instant,
        permit: DescriptorBudget.Permit
    ) {
        unsent = ArraySlice(carrier == .tcp ? message.count.bigEndianBytes(2) + message : message)
        do {
            let socket = try Socket.connecting(
                to: endpoint, kind: carrier == .tcp ? .stream : .datagram, options: options, keepAlive: nil,
                permit: permit)
            self.socket = socket
            do { try socket.watch(for: self, on: loop) } catch {
                throw error.explained(.connectFailed, "watch a socket")
            }
            timer.set(at: deadline, for: self, on: loop)
            // On a busy loop the timer could otherwise come before the query has left.
            if carrier == .udp {
                descriptorBecameReady(
                    Readiness(isReadable: false, isWritable: true, isHungUp: false, mayStopShort: false))
            }
        } catch {
            finish(.failure(error))
        }
    }

    func descriptorBecameReady(_ readiness: Readiness) {
        guard let socket else { return }
        do throws(SystemError) {
            if !unsent.isEmpty {
                // Darwin's `send` would call a refused connection a broken pipe.
                if readiness.isHungUp, let error = socket.pendingError { throw error }
                let sent = try unsent.withUnsafeBytes { bytes in
                    Result { () throws(SystemError) in try socket.send(bytes) }
                }.get()
                unsent = unsent.dropFirst(sent)
            }
            if readiness.isReadable { try drain(socket) }
        } catch {
            finish(.failure(error.explained(.connectFailed, "reach the server")))
        }
    }

    func timerFired() {
        finish(.failure(DirectError(.timedOut, strays == 0 ? "no reply came in time" : "no reply matched the query")))
    }

    private func drain(_ socket: Socket) throws(SystemError) {
        let buffer = UnsafeMutableRawBufferPointer.allocate(byteCount: 64 << 10, alignment: 1)
        defer { buffer.deallocate() }
        while self.socket != nil, let count = try socket.receive(into: buffer) {
            guard carrier == .tcp else {
                consider(Array(buffer.prefix(count)))
                continue
            }
            guard count > 0 else {
                return finish(.failure(DirectError(.emptyReply, "the server closed without a reply")))
            }
            received += buffer.prefix(count)
            while self.socket != nil, received.count >= 2, case let end = 2 + Int(received[0]) << 8 + Int(received[1]),
                received.count >= end
            {
                consider(Array(received[2..<end]))
                received.removeFirst(end)
            }
        }
    }

    private func consider(_ message: [UInt8]) {
        guard !isReply(message) else { return finish(.success(message)) }
        strays += 1
        if strays == Self.maxStrays { timerFired() }
    }

    private func finish(_ result: Result<[UInt8], any Error>) {
        timer.cancel(on: loop)
        socket.take()?.close(on: loop)
        reply.fulfil(with: result)
    }
}

/// Keeps the users of one lane of a closed loop from opening thousands of connections at once, since a connection
/// takes far more memory during its handshake than afterwards. Each connection that has been opened lets more
/// requests be in flight.
///
/// Only tasks on the lane's loop touch it.
final class SlowStart {
    /// Of one loop.
    static let maxConnecting = 500

    private let streams: Int
    private var room: Int
    private var waiting: ArraySlice<UnsafeContinuation<Void, Never>> = []

    init(connections: Int, streams: Int) {
        self.streams = streams
        room = max(1, connections) * streams
    }

    /// `leave` must follow.
    func enter() async {
        guard room == 0 else {
            room -= 1
            return
        }
        await withUnsafeContinuation { waiting.append($0) }
    }

    /// A request that failed counts as one that has opened a connection.
    func leave(hasOpenedConnection: Bool) {
        room += 1 + (hasOpenedConnection ? streams : 0)
        while room > 0, let next = waiting.popFirst() {
            room -= 1
            next.resume()
        }
    }
}

import DirectHTTPCore

/// Holds on to a loop's last few large bodies, so that their memory can take the next ones.
///
/// `malloc` soon gives such memory back to the kernel, and mapping it anew costs more than filling it. A body
/// that its reader still has is never overwritten, since an array that is shared is copied first. Without this, a
/// download of 1 MiB takes 3 to 8% more CPU.
final class SpareBodies: TimerTarget {
    static let sizes = 128 << 10...2 << 20
    private static let maxKept = 8
    private static let keptFor = Interval.milliseconds(100)

    private let loop: EventLoop
    private var bodies: [[UInt8]] = []
    private var timer = LoopTimer()

    init(on loop: EventLoop) { self.loop = loop }

    func keep(_ body: [UInt8]) {
        guard Self.sizes ~= body.count else { return }
        if bodies.count == Self.maxKept { bodies.removeFirst() }
        bodies.append(body)
        timer.set(at: loop.now + Self.keptFor, for: self, on: loop)
    }

    /// An empty array with mapped room for `length` bytes. The two newest are passed over, since their readers have
    /// hardly had time to let go of them.
    func take(for length: Int) -> [UInt8]? {
        guard Self.sizes ~= length,
            let index = bodies.dropLast(2).firstIndex(where: { length...2 * length ~= $0.capacity })
        else { return nil }
        var body = bodies.remove(at: index)
        let before = body.address
        body.removeAll(keepingCapacity: true)
        return body.address == before ? body : nil
    }

    func timerFired() { removeAll() }

    func removeAll() {
        timer.cancel(on: loop)
        bodies = []
    }
}

extension [UInt8] {
    fileprivate var address: Int { withUnsafeBytes { Int(bitPattern: $0.baseAddress) } }
}

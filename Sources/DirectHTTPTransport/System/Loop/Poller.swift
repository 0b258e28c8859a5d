import CDirectLinux
import DirectHTTPCore
import Glibc

struct Readiness {
    let isReadable: Bool
    let isWritable: Bool
    /// The peer closed or the connection failed: reading must go on until it says so.
    let isHungUp: Bool
    let hasUrgentData: Bool
}

/// The only type that knows epoll. Descriptors are watched edge-triggered, once, until they are closed.
///
/// Unchecked: `wake` may be called from any thread; the event buffer is touched only by the loop.
final class Poller: @unchecked Sendable {
    private static let wakeToken = UInt64.max
    /// Small, so that a connection is still in the processor's cache when its caller comes back with the next request.
    static let batchSize = 32

    /// Readable whenever `wait` would report something.
    let descriptor: Int32
    private let wakeDescriptor: Int32
    private let permits = (DescriptorBudget.shared.charge(), DescriptorBudget.shared.charge())
    private let events: UnsafeMutablePointer<epoll_event>

    init() throws(SystemError) {
        let descriptor = try systemCall { epoll_create1(Int32(EPOLL_CLOEXEC)) }
        do { wakeDescriptor = try systemCall { eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK)) } } catch {
            close(descriptor)
            throw error
        }
        self.descriptor = descriptor
        events = .allocate(capacity: Self.batchSize)
        // Each write makes a new edge, so the counter is never read.
        try add(wakeDescriptor, events: EPOLLIN.rawValue, token: Self.wakeToken)
    }

    deinit {
        events.deallocate()
        close(wakeDescriptor)
        close(descriptor)
    }

    func watch(_ watched: Int32, token: UInt64) throws(SystemError) {
        let events = EPOLLIN.rawValue | EPOLLOUT.rawValue | EPOLLRDHUP.rawValue | EPOLLPRI.rawValue
        try add(watched, events: events, token: token)
    }

    /// Closing is not enough: epoll reports a socket for as long as any copy is open, as one is in a forked child.
    func forget(_ watched: Int32) { epoll_ctl(descriptor, EPOLL_CTL_DEL, watched, nil) }

    /// Fails only once the counter has reached 2⁶⁴.
    func wake() { eventfd_write(wakeDescriptor, 1) }

    /// Returns how many events `event(at:)` holds. A signal counts as none.
    func wait(for timeout: Interval) -> Int {
        max(0, Int(direct_epoll_wait(descriptor, events, Int32(Self.batchSize), Int(timeout.nanoseconds))))
    }

    /// Nil for a wake-up.
    func event(at index: Int) -> (token: UInt64, readiness: Readiness)? {
        let flags = events[index].events
        let token = events[index].data.u64
        guard token != Self.wakeToken else { return nil }
        let isHungUp = flags & (EPOLLRDHUP.rawValue | EPOLLHUP.rawValue | EPOLLERR.rawValue) != 0
        let isReadable = isHungUp || flags & EPOLLIN.rawValue != 0
        return (
            token,
            Readiness(
                isReadable: isReadable, isWritable: flags & EPOLLOUT.rawValue != 0, isHungUp: isHungUp,
                hasUrgentData: flags & EPOLLPRI.rawValue != 0)
        )
    }

    private func add(_ watched: Int32, events: UInt32, token: UInt64) throws(SystemError) {
        var event = epoll_event(events: events | EPOLLET.rawValue, data: epoll_data_t(u64: token))
        try systemCall { epoll_ctl(descriptor, EPOLL_CTL_ADD, watched, &event) }
    }
}

#if os(Linux)
    import CDirectSystem
    import DirectHTTPCore

    /// Unchecked: the event buffer is touched only by the loop.
    final class EpollPoller: Poller, @unchecked Sendable {
        private static let wakeToken = UInt64.max

        let descriptor: Int32
        private let wakeDescriptor: Int32
        private let permits = (DescriptorBudget.shared.charge(), DescriptorBudget.shared.charge())
        private let events: UnsafeMutablePointer<epoll_event>

        init() throws(SystemError) {
            let descriptor = try systemCall { direct_epoll_create() }
            do { wakeDescriptor = try systemCall { direct_eventfd() } } catch {
                close(descriptor)
                throw error
            }
            self.descriptor = descriptor
            events = .allocate(capacity: pollBatchSize)
            // Each write makes a new edge, so the counter is never read.
            try add(wakeDescriptor, events: direct_EPOLLIN, token: Self.wakeToken)
        }

        deinit {
            events.deallocate()
            close(wakeDescriptor)
            close(descriptor)
        }

        func watch(_ watched: Int32, token: UInt64) throws(SystemError) {
            try add(
                watched, events: direct_EPOLLIN | direct_EPOLLOUT | direct_EPOLL_HUNG_UP | direct_EPOLLPRI, token: token
            )
        }

        /// Closing is not enough: epoll reports a socket for as long as any copy is open, as one is in a forked child.
        func forget(_ watched: Int32) { epoll_ctl(descriptor, EPOLL_CTL_DEL, watched, nil) }

        /// Fails only once the counter has reached 2⁶⁴.
        func wake() { eventfd_write(wakeDescriptor, 1) }

        func wait(for timeout: Interval) -> Int {
            max(0, Int(direct_epoll_wait(descriptor, events, Int32(pollBatchSize), Int(timeout.nanoseconds))))
        }

        func event(at index: Int) -> (token: UInt64, readiness: Readiness)? {
            let flags = events[index].events
            let token = events[index].data.u64
            guard token != Self.wakeToken else { return nil }
            let isHungUp = flags & direct_EPOLL_HUNG_UP != 0
            return (
                token,
                Readiness(
                    isReadable: isHungUp || flags & direct_EPOLLIN != 0, isWritable: flags & direct_EPOLLOUT != 0,
                    isHungUp: isHungUp, mayStopShort: flags & direct_EPOLLPRI != 0)
            )
        }

        private func add(_ watched: Int32, events: UInt32, token: UInt64) throws(SystemError) {
            var event = epoll_event(events: events | direct_EPOLLET, data: epoll_data_t(u64: token))
            try systemCall { epoll_ctl(descriptor, EPOLL_CTL_ADD, watched, &event) }
        }
    }
#endif

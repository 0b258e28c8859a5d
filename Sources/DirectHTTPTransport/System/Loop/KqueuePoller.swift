#if !os(Linux) || DEBUG
    import CDirectSystem
    import DirectHTTPCore

    /// Unchecked: the event buffer is touched only by the loop.
    final class KqueuePoller: Poller, @unchecked Sendable {
        /// Darwin closes it on `exec` and `fork` unasked.
        let descriptor: Int32
        private let permit = DescriptorBudget.shared.charge()
        private let events: UnsafeMutablePointer<kevent64_s>

        init() throws(SystemError) {
            descriptor = try systemCall { kqueue() }
            events = .allocate(capacity: pollBatchSize)
            try change([EVFILT_USER], of: 0, flags: EV_ADD | EV_CLEAR)
        }

        deinit {
            events.deallocate()
            close(descriptor)
        }

        func watch(_ watched: Int32, token: UInt64) throws(SystemError) {
            try change([EVFILT_READ, EVFILT_WRITE], of: watched, flags: EV_ADD | EV_CLEAR, token: token)
        }

        func forget(_ watched: Int32) { try? change([EVFILT_READ, EVFILT_WRITE], of: watched, flags: EV_DELETE) }

        /// Fails only without the event that `init` has added.
        func wake() { try? change([EVFILT_USER], of: 0, notes: NOTE_TRIGGER) }

        func wait(for timeout: Interval) -> Int {
            var timeout = timespec(timeout)
            return max(0, Int(kevent64(descriptor, nil, 0, events, Int32(pollBatchSize), 0, &timeout)))
        }

        func event(at index: Int) -> (token: UInt64, readiness: Readiness)? {
            let event = events[index]
            guard event.filter != EVFILT_USER else { return nil }
            let isHungUp = Int32(event.flags) & EV_EOF != 0
            // The manual page has the read filter flag urgent data with EV_OOBAND, but XNU does not set that.
            return (
                event.udata,
                Readiness(
                    isReadable: isHungUp || event.filter == EVFILT_READ, isWritable: event.filter == EVFILT_WRITE,
                    isHungUp: isHungUp, mayStopShort: true)
            )
        }

        /// With no room for events, the call never waits, and the first change that fails is its error.
        private func change(
            _ filters: [Int32], of subject: Int32, flags: Int32 = 0, notes: Int32 = 0, token: UInt64 = 0
        )
            throws(SystemError)
        {
            let changes = filters.map {
                kevent64_s(
                    ident: UInt64(subject), filter: Int16($0), flags: UInt16(flags), fflags: UInt32(notes), data: 0,
                    udata: token, ext: (0, 0))
            }
            try systemCall { kevent64(descriptor, changes, Int32(changes.count), nil, 0, 0, nil) }
        }
    }
#endif

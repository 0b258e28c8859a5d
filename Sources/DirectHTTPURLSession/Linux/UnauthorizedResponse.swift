#if canImport(FoundationNetworking)
    import Synchronization

    extension HTTPURLResponse {
        /// Foundation answers a finished 401 itself: it sends the credentials through libcurl, past the client's routes
        /// and trust, or never completes the task if it has none. It does neither for a response without a URL.
        func hidingChallenge(during finish: () -> Void) {
            guard let response = self as? UnauthorizedResponse else { return finish() }
            response.blindThread.withLock { $0 = currentThread() }
            finish()
            response.blindThread.withLock { $0 = nil }
        }
    }

    /// Unchecked, as its superclass is: the one thing that changes is behind a lock.
    final class UnauthorizedResponse: HTTPURLResponse, @unchecked Sendable {
        /// Only one thread misses the URL, since a delegate may be reading it on another.
        let blindThread = Mutex<UInt?>(nil)

        override var url: URL? { blindThread.withLock { $0 } == currentThread() ? nil : super.url }
    }
#endif

import DirectHTTPCore

struct Readiness {
    let isReadable: Bool
    let isWritable: Bool
    /// The peer closed or the connection failed: reading must go on until it says so.
    let isHungUp: Bool
    /// A read may return less than is waiting, as one does at TCP's urgent mark.
    let mayStopShort: Bool
}

/// Watches descriptors edge-triggered, once, until they are closed. Only `wake` is for any thread.
protocol Poller: AnyObject, Sendable {
    /// Readable whenever `wait` would report something.
    var descriptor: Int32 { get }

    func watch(_ watched: Int32, token: UInt64) throws(SystemError)
    func forget(_ watched: Int32)
    func wake()
    /// Returns how many events `event(at:)` holds, up to `pollBatchSize`. A signal counts as none.
    func wait(for timeout: Interval) -> Int
    /// Nil for a wake-up. Reading and writing may be two events.
    func event(at index: Int) -> (token: UInt64, readiness: Readiness)?
}

/// Small, so that a connection is still in the processor's cache when its caller comes back with the next request.
let pollBatchSize = 32

#if !os(Linux)
    typealias SystemPoller = KqueuePoller

    func makePoller() throws(SystemError) -> SystemPoller { try KqueuePoller() }
#elseif DEBUG
    typealias SystemPoller = any Poller

    func makePoller() throws(SystemError) -> SystemPoller {
        Platform.isPortable ? try KqueuePoller() : try EpollPoller()
    }
#else
    typealias SystemPoller = EpollPoller

    func makePoller() throws(SystemError) -> SystemPoller { try EpollPoller() }
#endif

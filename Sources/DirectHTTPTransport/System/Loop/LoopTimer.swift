import DirectHTTPCore

protocol TimerTarget: AnyObject {
    func timerFired()
}

/// One of a loop's deadlines. The target is kept alive while it is set.
///
/// `timerFired` must cancel it or set it to a later time.
struct LoopTimer {
    private var handle: TimerHandle?

    var isSet: Bool { handle != nil }

    mutating func set(at deadline: Instant, for target: any TimerTarget, on loop: EventLoop) {
        cancel(on: loop)
        if deadline != .never { handle = loop.addTimer(at: deadline, for: target) }
    }

    mutating func cancel(on loop: EventLoop) {
        if let handle = handle.take() { loop.removeTimer(handle) }
    }
}

/// When each request of an open loop is due. Number zero is the first that is measured; the warm-up's are negative.
///
/// Times follow from numbers, so a backlog takes no memory and rounding does not add up.
struct Schedule: Sendable {
    let rate: Double
    /// When measuring starts.
    let start: Int
    let numbers: Range<Int>
    /// After this no request starts, however many are left.
    let cutoff: Int

    init(rate: Double, start: Int, count: Int, warmUp: Int, grace: Int) {
        self.rate = rate
        self.start = start
        numbers = -Int(Double(warmUp) * rate / 1e6)..<count
        cutoff = start + Int(Double(count) * 1e6 / rate) + grace
    }

    func time(of number: Int) -> Int { start + Int((Double(number) * 1e6 / rate).rounded(.up)) }

    /// The first request that is not due yet.
    func firstNumber(after now: Int) -> Int {
        let elapsed = (Double(now - start) * rate / 1e6).rounded(.down)
        return Int(min(max(elapsed + 1, Double(numbers.lowerBound)), Double(numbers.upperBound)))
    }

    /// The requests whose number leaves `offset` when divided by `stride`.
    struct Share: Sendable {
        enum Step: Equatable {
            case start(Int)
            case wait
            case done
        }

        let schedule: Schedule
        let offset: Int
        let stride: Int
        private(set) var next: Int

        init(of schedule: Schedule, offset: Int, stride: Int) {
            self.schedule = schedule
            self.offset = offset
            self.stride = stride
            next = offset - (offset - schedule.numbers.lowerBound) / stride * stride
        }

        /// For a caller that is free at `now`.
        mutating func step(at now: Int) -> Step {
            // What is left of the warm-up must not delay the requests that count.
            if now >= schedule.start { next = max(next, offset) }
            guard next < schedule.numbers.upperBound, now <= schedule.cutoff else { return .done }
            guard schedule.time(of: next) <= now else { return .wait }
            defer { next += stride }
            return .start(next)
        }

        /// How many measured requests have started, and how many more were due by `now`.
        func account(at now: Int) -> (started: Int, unsent: Int) {
            let started = max(0, next - offset) / stride
            let due = max(0, schedule.firstNumber(after: now) - offset + stride - 1) / stride
            return (started, max(0, due - started))
        }
    }
}

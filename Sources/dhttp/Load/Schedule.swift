/// When each request of an open loop is due. Number zero is the first that is measured; the warm-up's are negative.
///
/// Times follow from numbers, so a backlog takes no memory and rounding does not add up.
struct Schedule: Sendable {
    let stages: [Stage]
    /// When measuring starts.
    let start: Int
    let numbers: Range<Int>
    /// After this no request starts, however many are left.
    private(set) var cutoff = 0

    /// The warm-up runs at the rate that the first stage starts with.
    init(stages: [Stage], start: Int, count: Int, warmUp: Int, grace: Int) {
        self.stages = stages
        self.start = start
        numbers = -Int(Double(warmUp) * stages[0].from / 1e6)..<count
        cutoff = end + grace
    }

    /// When the last request's slot is over.
    var end: Int { time(of: numbers.upperBound) }

    func time(of number: Int) -> Int {
        guard number >= 0 else { return start + Int((Double(number) * 1e6 / stages[0].from).rounded(.up)) }
        var rest = Double(number)
        var began = start
        for stage in stages {
            if rest < stage.count { return began + Int(stage.time(ofCount: rest).rounded(.up)) }
            rest -= stage.count
            began += stage.duration
        }
        return began
    }

    /// The first request that is not due yet.
    func firstNumber(after now: Int) -> Int {
        var rest = numbers
        while !rest.isEmpty {
            let middle = rest.lowerBound + rest.count / 2
            rest = time(of: middle) <= now ? middle + 1..<rest.upperBound : rest.lowerBound..<middle
        }
        return rest.lowerBound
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

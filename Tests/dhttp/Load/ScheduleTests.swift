import DirectHTTP
import Testing

@testable import dhttp

@Suite(.takesTurns) struct ScheduleTests {
    private static let second = 1_000_000

    /// One caller on a fake clock. Returns how late each request started.
    private func simulate(_ share: inout Schedule.Share, serviceTime: (Int) -> Int) -> (lags: [Int: Int], end: Int) {
        var (now, lags) = (share.schedule.time(of: share.schedule.numbers.lowerBound), [Int: Int]())
        while true {
            switch share.step(at: now) {
            case .wait: now = share.schedule.time(of: share.next)
            case .done: return (lags, now)
            case .start(let number):
                lags[number] = now - share.schedule.time(of: number)
                now += serviceTime(number)
            }
        }
    }

    private func whole(rate: Double, count: Int, warmUp: Int = 0) -> Schedule.Share {
        let schedule = Schedule(
            stages: [Stage(from: rate, to: rate, duration: 100 * Self.second)], start: 50 * Self.second, count: count,
            warmUp: warmUp, grace: Self.second)
        return Schedule.Share(of: schedule, offset: 0, stride: 1)
    }

    @Test func aFreezeDelaysEveryRequestThatWasDueInItAndInventsNone() {
        var share = whole(rate: 100, count: 300)
        let (lags, _) = simulate(&share) { $0 == 50 ? Self.second : 0 }
        #expect(lags.keys.sorted() == Array(0..<300))
        #expect(lags.filter { $1 > 0 }.keys.sorted() == Array(51..<150))
        #expect(lags[51] == 990_000)
        #expect(lags[149] == 10_000)
    }

    @Test func aRateBeyondCapacityEndsOnTimeAndCountsTheRest() {
        var share = whole(rate: 1000, count: 20_000)
        let (lags, end) = simulate(&share) { _ in 10_000 }
        #expect(end - share.schedule.start == 21_010_000)
        #expect(lags.count == 2101)
        #expect(share.account(at: end) == (2101, 17_899))
    }

    @Test(arguments: [(nil, nil, 30), (nil, 120, 120), (5, 120, 5)] as [(Int?, Int?, Int)])
    func maxTimeReplacesTheDefaultTimeout(timeout: Int?, maxTime: Int?, inForce: Int) throws {
        var configuration = DirectClient.Configuration()
        PaceArguments(maxTime: maxTime.map { .seconds($0) }).apply(to: &configuration)
        try LoadPlan(LoadArguments(timeout: timeout.map { .seconds($0) }), addressCount: 1).apply(to: &configuration)
        #expect(configuration.options.totalTimeout == .seconds(inForce))
    }

    @Test func aRampRisesEvenlyAndStagesFollowEachOther() throws {
        let arguments = LoadArguments(
            durations: [10, 2, 4].map { $0 * Self.second }, rates: [(0, 200), (0, 0), (50, 0)])
        let schedule = try #require(LoadPlan(arguments, addressCount: 1).schedule(from: 0))
        let due = [1, 5, 10, 12, 14, 16].map { schedule.firstNumber(after: $0 * Self.second - 1) }
        #expect(due == [10, 250, 1000, 1000, 1075, 1100])
        #expect(schedule.end == 16 * Self.second)
    }

    @Test func aBacklogFromTheWarmUpIsDropped() {
        var share = whole(rate: 100, count: 10, warmUp: Self.second)
        let (lags, _) = simulate(&share) { $0 == -100 ? Self.second : 0 }
        #expect(lags.keys.sorted() == [-100] + Array(0..<10))
        #expect(lags.values.allSatisfy { $0 == 0 })
    }

    @Test func anInterruptedScheduleCountsOnlyWhatWasDue() {
        let share = whole(rate: 10, count: 100, warmUp: Self.second)
        #expect(share.account(at: share.schedule.start - 1) == (0, 0))
        #expect(share.account(at: share.schedule.start + 450_000) == (0, 5))
    }

    @Test(arguments: [(1, 1, 1), (7, 2, 3), (10, 4, 2), (3, 8, 5), (100, 3, 7)])
    func lanesShareOutEveryCallerAndEveryRequestOnce(connections: Int, threads: Int, addresses: Int) throws {
        let plan = try LoadPlan(
            LoadArguments(requests: 210, rates: [(70, 70)], connections: connections, streams: 2, threads: threads),
            addressCount: addresses)
        #expect(plan.lanes.map(\.callers).reduce(0, +) == 2 * connections)
        let schedule = Schedule(stages: plan.stages, start: 9 * Self.second, count: 210, warmUp: Self.second, grace: 0)
        var byAddress: [Int: [Int]] = [:]
        for lane in plan.lanes {
            var share = Schedule.Share(of: schedule, offset: lane.offset, stride: lane.stride)
            byAddress[lane.addressIndex, default: []] += simulate(&share) { _ in 0 }.lags.keys
        }
        #expect(byAddress.values.joined().sorted() == Array(-70..<210))
        for numbers in byAddress.values {
            #expect(numbers.filter { $0 >= 0 }.count == 210 / min(addresses, connections))
        }
    }
}

import Dispatch
import Testing

/// Limits a case's time. `timeLimit` would count the wait for a turn, and cannot end a case that ignores being
/// cancelled.
struct TimeLimited: SuiteTrait, TestTrait, TestScoping {
    private static let limit = DispatchTimeInterval.seconds(5 * 60)

    var isRecursive: Bool { true }

    func provideScope(
        for test: Test, testCase _: Test.Case?, performing run: @concurrent @Sendable () async throws -> Void
    ) async throws {
        // Such a case starts its own limit when its turn has come.
        guard !test.traits.contains(where: { $0 is TakesTurns }) else { return try await run() }
        try await Self.limiting(test, run)
    }

    static func limiting(_ test: Test, _ run: @concurrent @Sendable () async throws -> Void) async throws {
        let alarm = DispatchWorkItem { fatalError("\(test.name) has run past its time limit") }
        DispatchQueue.global().asyncAfter(deadline: .now() + limit, execute: alarm)
        defer { alarm.cancel() }
        try await run()
    }
}

extension Trait where Self == TimeLimited {
    static var timeLimited: Self { TimeLimited() }
}

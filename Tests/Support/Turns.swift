import Synchronization
import Testing

/// Lets only a few test cases run at once. Started all together, they queue for the cooperative threads for many
/// seconds at each step, and real deadlines and rest periods pass meanwhile.
///
/// It includes `timeLimited`, which is enough for a case on the manual clock.
struct TakesTurns: SuiteTrait, TestTrait, TestScoping {
    private static let line = Mutex<(free: Int, waiting: [CheckedContinuation<Void, Never>])>((6, []))

    var isRecursive: Bool { true }

    func provideScope(
        for test: Test, testCase _: Test.Case?, performing run: @concurrent @Sendable () async throws -> Void
    ) async throws {
        await withCheckedContinuation { turn in
            let mayStart = Self.line.withLock { line in
                line.free -= 1
                if line.free < 0 { line.waiting.append(turn) }
                return line.free >= 0
            }
            if mayStart { turn.resume() }
        }
        defer {
            Self.line.withLock { line in
                line.free += 1
                return line.waiting.isEmpty ? nil : line.waiting.removeFirst()
            }?.resume()
        }
        try await TimeLimited.limiting(test, run)
    }
}

extension Trait where Self == TakesTurns {
    static var takesTurns: Self { TakesTurns() }
}

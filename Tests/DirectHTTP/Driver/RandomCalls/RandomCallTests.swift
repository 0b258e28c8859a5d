import DirectHTTP
import Foundation
import Testing

@Suite(.timeLimited, .needsLinux) struct RandomCallTests {
    /// The budgets are the process's, so no other test may run beside this one. A seed fixes the calls and the step at
    /// which each is disturbed, and not how they interleave. `RANDOM_CALL_ROUNDS` makes a longer run.
    @Test func howeverCallsEndTheyGiveEverythingBack() async {
        await #expect(processExitsWith: .success) {
            let rounds = ProcessInfo.processInfo.environment["RANDOM_CALL_ROUNDS"].flatMap { Int($0) } ?? 16
            var missing = Set(CallLedger.Sight.allCases)
            for seed in 0..<rounds {
                do {
                    missing.subtract(try await RandomRound(seed: seed).run())
                    try await expectNone { ["descriptor permits of a dropped client": RandomRound.permitCount] }
                } catch {
                    Issue.record("With seed \(seed): \(error)")
                    return
                }
            }
            #expect(missing.isEmpty)
        }
    }
}

/// Waits for every count to be zero, since the loops and the servers hear of an end a little after the caller.
func expectNone(_ counts: () async throws -> [String: Int]) async throws {
    do { try await poll { try await counts().values.allSatisfy { $0 == 0 } } } catch is GaveUp {
        throw BrokenRule(description: "these are left: \(try await counts().filter { $0.value != 0 })")
    }
}

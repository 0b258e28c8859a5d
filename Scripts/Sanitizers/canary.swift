// Usage: canary sound|leak|race. sanitize.sh runs it to see that a sanitizer tells the flaws from a contended lock.
import Foundation
import Synchronization

/// Unchecked, and wrongly so: `unguarded` is the planted race.
final class Shared: @unchecked Sendable {
    let guarded = Mutex<[Int]>([])
    var unguarded = 0
    var cycle: Shared?
}

let flaw = CommandLine.arguments[1]
let shared = Shared()
let threads = DispatchGroup()
for _ in 0..<4 {
    threads.enter()
    Thread.detachNewThread { [flaw, shared, threads] in
        for round in 0..<100 {
            shared.guarded.withLock {
                $0.append(round)
                usleep(10)
            }
            if flaw == "race" { shared.unguarded += 1 }
            if flaw == "leak" {
                let lost = Shared()
                lost.cycle = lost
            }
        }
        threads.leave()
    }
}
threads.wait()

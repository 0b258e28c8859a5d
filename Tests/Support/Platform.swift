import Foundation
import Testing

#if os(Linux)
    let isLinux = true
#else
    let isLinux = false
#endif

/// The library that `make test-portable` preloads. Nil if Linux's own paths are under test.
let kqueueModel = ProcessInfo.processInfo.environment["KQUEUE_MODEL"]

extension Trait where Self == ConditionTrait {
    static var needsLinux: Self { .enabled(if: isLinux, "needs Linux") }

    /// For what the portable paths do without.
    static var needsLinuxPaths: Self { .enabled(if: isLinux && kqueueModel == nil, "needs Linux's own paths") }

    static var needsLoopbackAddresses: Self {
        .enabled(
            if: (try? TestSocket(boundTo: .loopback(2))) != nil,
            "needs 127.0.0.2 and up, which Scripts/loopback-aliases.sh adds on macOS")
    }
}

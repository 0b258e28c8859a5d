import Dispatch

/// Runs calls that block, such as reading files or `getaddrinfo`, away from the loops and the cooperative pool.
package enum BlockingWork {
    /// Each piece gets a serial queue of its own: Dispatch gives those a thread even when all cores are taken.
    package static func start(_ work: @escaping @Sendable () -> Void) {
        DispatchQueue(label: "DirectHTTP.blocking").async(execute: work)
    }

    /// A cancelled caller returns at once; the work itself cannot be interrupted and its result is dropped.
    package static func run<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
        let promise = Promise<Value>()
        start { promise.fulfil(with: Result(catching: work)) }
        return try await promise.value
    }
}

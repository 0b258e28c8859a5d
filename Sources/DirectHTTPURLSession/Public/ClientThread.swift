/// A load's only access to its `URLProtocolClient`. Apple's Foundation wants to be called on the thread that started the
/// load, from its run loop, and not after `stopLoading`.
///
/// Unchecked: the variables are touched only on that thread, and the run loop is only given timers.
final class ClientThread: @unchecked Sendable {
    private let runLoop = RunLoop.current
    private let modes: Set<RunLoop.Mode>
    private var owner: URLProtocol?
    private var work: Task<Void, Never>?

    // MARK: On the thread

    init(_ owner: URLProtocol) {
        self.owner = owner
        modes = [.default, runLoop.currentMode ?? .default]
    }

    func start(_ load: PublicLoad) { work = Task { await load.run() } }

    func end() {
        work?.cancel()
        owner = nil
        work = nil
    }

    // MARK: From anywhere

    /// Waits until the client has returned, so that calls keep their order and do not pile up.
    func tell(_ call: @escaping @Sendable (any URLProtocolClient, URLProtocol) -> Void) async throws {
        try await ask { client, owner, reply in reply(call(client, owner)) }
    }

    func conclude(_ call: @escaping @Sendable (any URLProtocolClient, URLProtocol) -> Void) async throws {
        try await tell { [self] client, owner in
            call(client, owner)
            end()
        }
    }

    /// A call that is never made leaves nobody waiting: `end` cancels the load.
    func ask<Value: Sendable>(
        _ call: @escaping @Sendable (any URLProtocolClient, URLProtocol, @escaping Reply<Value>) -> Void
    ) async throws -> Value {
        try Task.checkCancellation()
        let promise = Promise<Value>()
        // A timer wakes the run loop, which a block that is queued on it does not.
        let timer = Timer(timeInterval: 0, repeats: false) { [self] _ in
            guard let owner, let client = owner.client else { return end() }
            call(client, owner) { promise.fulfil(with: .success($0)) }
        }
        for mode in modes { runLoop.add(timer, forMode: mode) }
        return try await promise.value
    }
}

import Synchronization

/// A failure that any other server of the service would repeat, such as a bad signature.
struct Refusal: Error {
    let error: DirectError
}

/// Asks a service's servers in turn, starting with the one that answered last.
///
/// The next is asked at once after a failure, and alongside after a silence, so that a slow server can still win.
final class Rotation<Server: Sendable & Equatable & CustomStringConvertible>: Sendable {
    private enum Event<Value: Sendable>: Sendable {
        case ended(Server, Result<Value, any Error>)
        case silence(afterAttempt: Int)
    }

    private let retryDelay: Duration
    /// Where to start. It holds only for the list that it was chosen from.
    private let favourite = Mutex<(server: Server, among: [Server])?>(nil)

    init(retryDelay: Duration) { self.retryDelay = Interval(retryDelay).duration }

    func ask<Value: Sendable>(
        _ servers: [Server], rounds: Int = 1, _ attempt: @escaping @Sendable (Server) async throws -> Value
    ) async throws -> Value {
        let first =
            favourite.withLock { $0 }.flatMap { $0.among == servers ? servers.firstIndex(of: $0.server) : nil } ?? 0
        let order = (0..<servers.count * rounds).map { servers[(first + $0) % servers.count] }
        let result = await withTaskGroup(of: Event<Value>.self, returning: Result<Value, DirectError>.self) { group in
            defer { group.cancelAll() }
            var failures: [(server: Server, error: DirectError)] = []
            for (number, server) in order.enumerated() {
                group.addTask {
                    do { return .ended(server, .success(try await attempt(server))) } catch {
                        return .ended(server, .failure(error))
                    }
                }
                group.addTask { [retryDelay] in
                    try? await Task.sleep(for: retryDelay)
                    return .silence(afterAttempt: number)
                }
                let isLast = number == order.count - 1
                waiting: while failures.count < order.count, let event = await group.next() {
                    switch event {
                    case .silence(let attempt):
                        if attempt == number, !isLast { break waiting }
                    case .ended(let server, .success(let value)):
                        favourite.withLock { $0 = (server, servers) }
                        return .success(value)
                    case .ended(let server, .failure(let error)):
                        if let refusal = error as? Refusal { return .failure(refusal.error) }
                        failures.append((server, error as? DirectError ?? .cancelled))
                        if !isLast { break waiting }
                    }
                }
                guard !Task.isCancelled else {
                    // The time ran out, so the next lookup starts with a server that this one did not get to.
                    favourite.withLock { $0 = (order[(number + 1) % order.count], servers) }
                    return .failure(.cancelled)
                }
            }
            return .failure(Self.combining(failures))
        }
        return try result.get()
    }

    private static func combining(_ failures: [(server: Server, error: DirectError)]) -> DirectError {
        var seen: Set<String> = []
        let causes = failures.map { "\($0.server): \($0.error.reason)" }.filter { seen.insert($0).inserted }
        let errors = failures.map(\.error)
        let error = DirectError(
            errors.contains { $0.code == .localResourcesExhausted } ? .localResourcesExhausted : .resolverFailed,
            causes.prefix(4).joined(separator: "; ") + (causes.count > 4 ? "; and \(causes.count - 4) more" : ""),
            advice: errors.compactMap(\.advice).first, underlyingError: errors.compactMap(\.underlyingError).first)
        // Here `nameNotResolved` is about a server's own name.
        return errors.contains { $0.isAboutName && $0.code == .resolverFailed } ? error.aboutName() : error
    }
}

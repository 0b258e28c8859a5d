import Synchronization

/// The bearer token that calls share, and its one refresh at a time.
final class TokenSource: Sendable {
    /// Compared by identity, since a refresh may give the same text again.
    final class Token: Sendable {
        let text: String

        init(_ text: String) { self.text = text }
    }

    /// The sources whose refresh is running the current task's code.
    @TaskLocal private static var refreshing: [ObjectIdentifier] = []

    private let refresh: @Sendable () async throws -> String
    private let state: Mutex<(token: Token?, next: Promise<Token>?)>

    init(_ token: String?, refresh: @escaping @Sendable () async throws -> String) {
        self.refresh = refresh
        state = Mutex((token.map(Token.init), nil))
    }

    /// Nil from a refusal until a refresh has succeeded.
    var current: Token? { state.withLock { $0.token } }

    /// A request that the refresh makes cannot wait for the token.
    var isRefreshingCurrentTask: Bool { Self.refreshing.contains(ObjectIdentifier(self)) }

    /// A token that has been replaced already causes no further refresh.
    func refuse(_ token: Token) { state.withLock { if $0.token === token { $0.token = nil } } }

    func refreshed() async throws -> Token {
        let next = state.withLock { state in
            if let next = state.next { return next }
            let next = Promise<Token>()
            guard let token = state.token else {
                state.next = next
                // Never cancelled: other calls need it too, and the server may have used up a one-time refresh token.
                Task { await run(for: next) }
                return next
            }
            next.fulfil(with: .success(token))
            return next
        }
        return try await next.value
    }

    private func run(for next: Promise<Token>) async {
        let result: Result<Token, any Error>
        do {
            let text = try await Self.$refreshing.withValue(Self.refreshing + [ObjectIdentifier(self)]) {
                try await refresh()
            }
            result = .success(Token(text))
        } catch {
            result = .failure(error)
        }
        state.withLock { $0 = (try? result.get(), nil) }
        next.fulfil(with: result)
    }
}

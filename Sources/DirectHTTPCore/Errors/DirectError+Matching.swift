extension DirectError {
    /// Whether the same request may well succeed in a moment: after a timeout, a failed lookup, a refused or lost
    /// connection, a full queue, or a status that retries cover by default, such as 503.
    ///
    /// Before you send a POST again, also check `serverMayHaveSeenRequest`.
    public var isTransient: Bool {
        guard code == .unexpectedStatus else { return isRetriedByDefault || code == .queueFull }
        return response.map { ResponseStatus.transientCodes.contains($0.status.code) } ?? false
    }

    /// An address that was only slow may do, even if another's certificate gave the error its code.
    package var isRetriedByDefault: Bool { isNetworkFailure || attempts.contains { $0.error.code == .timedOut } }

    package var isNetworkFailure: Bool {
        [
            .timedOut, .nameNotResolved, .connectFailed, .sendFailed, .receiveFailed, .emptyReply, .truncatedResponse,
            .http2ConnectionFailed, .http2StreamFailed, .http3ConnectionFailed, .http3StreamFailed,
        ].contains(code)
    }
}

extension Error {
    /// Whether this is a `DirectError` that is transient.
    ///
    ///     do { try await client.send(request).validated() } catch where error.isTransient { print("Try later") }
    public var isTransient: Bool { (self as? DirectError)?.isTransient ?? false }
}

extension DirectError.Code {
    /// Lets a `catch` name a code.
    ///
    ///     do { _ = try await client.send(request) } catch DirectError.Code.timedOut { print("Too slow") }
    public static func ~= (code: Self, error: any Error) -> Bool { (error as? DirectError)?.code == code }
}

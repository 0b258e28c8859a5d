import DirectHTTPCore
import Glibc

/// A failed system call.
package struct SystemError: Error, CustomStringConvertible {
    package let number: Int32
    private var sizeLimit: Int?

    package init(_ number: Int32) { self.number = number }

    /// A file is larger than its reader allows.
    init(exceeding limit: Int) {
        number = EFBIG
        sizeLimit = limit
    }

    static let protocolError = SystemError(EPROTO)

    package var description: String {
        sizeLimit.map { "it is larger than the limit of \($0.sizeText)" } ?? String(cString: strerror(number))
    }

    /// Whether this machine, and not the peer, is the cause.
    var isLocalExhaustion: Bool { [EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC, EADDRINUSE, EAGAIN].contains(number) }

    /// The error for the caller, with `code` unless the cause is local exhaustion.
    package func explained(_ code: DirectError.Code, _ action: String) -> DirectError {
        guard isLocalExhaustion else { return DirectError(code, "could not \(action): \(self)") }
        return DirectError(
            .localResourcesExhausted, "could not \(action): \(self)",
            advice: "Use fewer connections, or raise this machine's limit on open files (ulimit -n) or local ports.")
    }
}

/// Runs a system call again while signals interrupt it.
@discardableResult @inline(__always)
package func systemCall<Result: SignedInteger>(_ call: () -> Result) throws(SystemError) -> Result {
    while true {
        let result = call()
        if result != -1 { return result }
        if errno != EINTR { throw SystemError(errno) }
    }
}

/// Like `systemCall`, with nil for a call that would block.
@inline(__always) func nonBlockingCall(_ call: () -> Int) throws(SystemError) -> Int? {
    do { return try systemCall(call) } catch {
        guard error.number == EAGAIN else { throw error }
        return nil
    }
}

import CDirectSystem
import DirectHTTPCore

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

    /// Of the call that this thread has just made.
    static var last: SystemError { SystemError(direct_errno()) }

    package var description: String {
        sizeLimit.map { "it is larger than the limit of \($0.sizeText)" } ?? String(cString: strerror(number))
    }

    package var isMissing: Bool { number == ENOENT }
    package var isNotEmpty: Bool { number == ENOTEMPTY }
    package var isOutOfDescriptors: Bool { number == EMFILE || number == ENFILE }
    var isRefused: Bool { number == ECONNREFUSED }
    var isOversizedDatagram: Bool { number == EMSGSIZE }
    /// The ways in which FAT, FUSE and network mounts say that they lack a call.
    var isUnsupported: Bool { [ENOSYS, ENOTSUP, EOPNOTSUPP, EINVAL].contains(number) }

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
        if direct_errno() != EINTR { throw .last }
    }
}

/// Like `systemCall`, with nil for a call that would block.
@inline(__always) func nonBlockingCall(_ call: () -> Int) throws(SystemError) -> Int? {
    do { return try systemCall(call) } catch {
        guard error.number == EAGAIN else { throw error }
        return nil
    }
}

import CDirectSystem
import DirectHTTPCore

/// What only the command may do: the libraries leave their host's process alone.
package enum CurrentProcess {
    /// User and system time, of all threads.
    package static var cpuTime: Interval { Interval(nanoseconds: direct_cpu_time()) }

    /// The usual soft limit is for programs that call `select`. If it cannot be raised, it stands.
    package static func allowAllOpenFiles() { direct_allow_all_open_files() }

    package static func end(status: Int32) -> Never { exit(status) }
}

package enum StandardStream: Int32, CaseIterable, Sendable {
    case input, output, error

    package var isTerminal: Bool { isatty(rawValue) == 1 }

    package var terminalWidth: Int? {
        let width = Int(direct_terminal_width(rawValue))
        return width > 0 ? width : nil
    }

    /// For a message whose loss is no failure.
    package func print(_ text: String) { _ = write(rawValue, text, text.utf8.count) }

    package func redirect(to file: File) throws(SystemError) { try systemCall { dup2(file.descriptor, rawValue) } }

    /// Otherwise the next file or socket would get a closed stream's number, and what was meant for it. It is opened
    /// the wrong way round, so that using it still fails. The streams before this one must be open.
    package func occupyIfClosed() -> Bool {
        direct_is_open(rawValue) || direct_open("/dev/null", self == .input ? O_WRONLY : O_RDONLY, 0) >= 0
    }

    /// Nil if there is no terminal to ask at.
    package static func readPassword(prompt: String) -> String? {
        input.isTerminal ? direct_read_password(prompt).map { String(systemText: $0) } : nil
    }
}

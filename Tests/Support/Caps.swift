import Foundation
import Testing

/// Whether this process runs under a sanitizer, whose shadow memory dwarfs the program's own.
let isSanitized = dlsym(nil, "__sanitizer_set_report_path") != nil

extension Trait where Self == ConditionTrait {
    static var measuresMemory: Self {
        .enabled(if: isLinux && !isSanitized, "needs Linux's memory figures, which mean nothing under a sanitizer")
    }
}

/// What a child process may use before it dies, so that a limit that fails takes down neither the suite nor the machine.
enum Caps {
    private static let memory = 512 << 20
    private static let cpuSeconds = 60

    /// For a shell that goes on to run the child.
    static let shellCommands = "ulimit -d \(memory >> 10) && ulimit -t \(cpuSeconds)"

    /// For the body of an exit test.
    static func applyToThisProcess() {
        if isLinux, !isSanitized { #expect(setLimit(RLIMIT_DATA, to: memory, isHard: true)) }
        #expect(setLimit(RLIMIT_CPU, to: cpuSeconds, isHard: true))
        alarm(UInt32(5 * cpuSeconds))
    }
}

/// The most that a running process has had resident, in MiB. `wait4` would count its parent's peak too.
func peakMemory(of process: pid_t = getpid()) throws -> Double {
    let status = try FileHandle(forReadingAtPath: "/proc/\(process)/status")?.readToEnd()?.text
    guard let line = status?.split(separator: "\n").first(where: { $0.hasPrefix("VmHWM:") }),
        let kibibytes = Double(line.filter(\.isNumber))
    else { throw GaveUp(what: "on the memory of process \(process)") }
    return kibibytes / 1024
}

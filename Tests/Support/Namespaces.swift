import Foundation
import Testing

/// Runs a test in a process with network and mount namespaces of its own, where it can use up what others share.
/// There the machine has eight local ports, and `smallDisk` holds 1 MiB.
struct InNamespaces: TestTrait, TestScoping {
    private static let diskVariable = "DIRECT_HTTP_SMALL_DISK"
    private static let setUp = """
        \(Program("ip").path) link set lo up && echo 40000 40007 >/proc/sys/net/ipv4/ip_local_port_range &&
        \(Program("mount").path) -t tmpfs -o size=1m none "$\(diskVariable)" && exec "$@"
        """

    /// Nil outside the namespaces.
    static let smallDisk = ProcessInfo.processInfo.environment[diskVariable]

    static var areAllowed: Bool {
        get async { smallDisk != nil ? true : (try? await run(["true"]))?.status == 0 }
    }

    func provideScope(
        for test: Test, testCase _: Test.Case?, performing run: @concurrent @Sendable () async throws -> Void
    )
        async throws
    {
        guard Self.smallDisk == nil else { return try await run() }
        let filter = "/\(test.name.prefix { $0 != "(" })\\("
        let result = try await Self.run([
            Bundle.main.executableURL!.path, "--testing-library", "swift-testing", "--filter", filter,
        ])
        let report = result.text + result.errors
        #expect(result.status == 0, "\(report)")
        #expect(report.contains("Test run with 1 test"), "\(report)")
    }

    private static func run(_ command: [String]) async throws -> Program.Result {
        let scratch = try Scratch()
        defer { withExtendedLifetime(scratch) {} }
        return try await Program("unshare").run(
            ["--map-root-user", "--net", "--mount", "sh", "-c", setUp, "sh"] + command,
            environment: [diskVariable: scratch.path])
    }
}

extension Trait where Self == InNamespaces {
    /// For a test without arguments. It goes after `.needsNamespaces`.
    static var inNamespaces: Self { InNamespaces() }
}

extension Trait where Self == ConditionTrait {
    static var needsNamespaces: Self {
        .enabled("needs unshare, ip and mount, and the right to make namespaces") { await InNamespaces.areAllowed }
    }
}

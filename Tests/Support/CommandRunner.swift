/// Runs `dhttp` with the test root trusted.
struct CommandRunner {
    let scratch = try! Scratch()

    func run(_ arguments: [String], input: String = "", environment: [String: String] = [:]) async throws
        -> Program.Result
    {
        let subcommand = Array(arguments.prefix(1)).filter { ["resolve", "inspect", "load"].contains($0) }
        let trust = ["--cacert", try scratch.write("ca.pem", TestCertificate.root.pem)]
        let rest = Array(arguments[subcommand.count...])
        return try await Program.dhttp.run(subcommand + trust + rest, input: input.bytes, environment: environment)
    }

    /// Sends every name to loopback.
    func callAsFunction(_ arguments: String..., input: String = "", environment: [String: String] = [:]) async throws
        -> Program.Result
    {
        try await run(arguments + ["--connect-to", "::127.0.0.1:"], input: input, environment: environment)
    }
}

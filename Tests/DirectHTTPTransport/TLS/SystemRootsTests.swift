import DirectHTTP
import Testing

@Suite(.takesTurns, .needsNamespaces) struct SystemRootsTests {
    /// Runs `dhttp` in a mount namespace where `roots` is all that the machine has.
    func fetch(from server: TestServer, withRoots roots: Scratch) async throws -> Program.Result {
        let setUp = """
            for folder in /etc/ssl /etc/pki; do [ ! -d $folder ] || mount --bind "$0" $folder || exit; done; exec "$@"
            """
        defer { withExtendedLifetime((server, roots)) {} }
        return try await Program("unshare").run([
            "--map-root-user", "--mount", "sh", "-c", setUp, roots.path, Program.dhttp.path, "--ip", "127.0.0.1",
            server.url(),
        ])
    }

    @Test(arguments: ["certs/ca-certificates.crt", "ca-bundle.pem", "cert.pem", "certs/4042bcee.0"])
    func aRootThatTheAdministratorAddedIsTrusted(file: String) async throws {
        let roots = try Scratch()
        _ = try await Program("mkdir").run([roots["certs"]])
        try roots.write(file, TestCertificate.root.pem)
        #expect(try await fetch(from: .answering(), withRoots: roots).text == "ok")
    }

    @Test func noOtherRootsStandInForThoseThatWereRemoved() async throws {
        let result = try await fetch(from: .answering(), withRoots: Scratch())
        #expect(result.status == 60)
        #expect(result.errors.contains("The system's roots are missing"))
    }
}

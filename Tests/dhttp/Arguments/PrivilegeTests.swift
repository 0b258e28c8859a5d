import Foundation
import Testing

@Suite(.takesTurns, .needsLinux) struct PrivilegeTests {
    static var canSetGroup: Bool {
        var disk = statvfs()
        return geteuid() == 0 && !isSanitized && statvfs(NSTemporaryDirectory(), &disk) == 0
            && disk.f_flag & UInt(ST_NOSUID) == 0
    }

    @Test(.enabled(if: canSetGroup, "needs root, and a temporary folder that honours setgid"))
    func aPrivilegedProgramTakesNoRootsFromItsCaller() async throws {
        let scratch = try Scratch()
        let server = try TestServer.answering()
        // Written from here, it could still be open in a child that another test is starting, and so not be run.
        try #require(await Program("cp").run([Program.dhttp.path, scratch["dhttp"]]).status == 0)
        let roots = ["SSL_CERT_FILE": try scratch.write("ca.pem", TestCertificate.root.pem)]
        let arguments = ["--ip", "127.0.0.1", server.url()]
        #expect(try await Program(path: scratch["dhttp"]).run(arguments, environment: roots).status == 0)
        try #require(chown(scratch["dhttp"], 0, 65_534) == 0)
        try #require(chmod(scratch["dhttp"], 0o2710) == 0)
        #expect(try await Program(path: scratch["dhttp"]).run(arguments, environment: roots).status == 60)
    }
}

import Foundation
import Testing

@Suite(.takesTurns) struct PrivilegeTests {
    static var canSetGroup: Bool {
        var disk = statvfs()
        return geteuid() == 0 && !isSanitized && statvfs(NSTemporaryDirectory(), &disk) == 0
            && disk.f_flag & UInt(ST_NOSUID) == 0
    }

    @Test(.enabled(if: canSetGroup, "needs root, and a temporary folder that honours setgid"))
    func aPrivilegedProgramTakesNoRootsFromItsCaller() async throws {
        let scratch = try Scratch()
        let server = try TestServer.answering()
        try FileManager.default.copyItem(atPath: Program.dhttp.path, toPath: scratch["dhttp"])
        let roots = ["SSL_CERT_FILE": try scratch.write("ca.pem", TestCertificate.root.pem)]
        let arguments = ["--ip", "127.0.0.1", server.url()]
        #expect(try await Program(path: scratch["dhttp"]).run(arguments, environment: roots).status == 0)
        try #require(chown(scratch["dhttp"], 0, 65_534) == 0)
        try #require(chmod(scratch["dhttp"], 0o2710) == 0)
        #expect(try await Program(path: scratch["dhttp"]).run(arguments, environment: roots).status == 60)
    }
}

import DirectHTTP
import Foundation
import Testing

/// FAT, FUSE and network mounts lack calls that local file systems have.
@Suite(.takesTurns, .needs("cc"), .needsLinux) struct FileSystemTests {
    let dhttp = CommandRunner()
    let folder = try! Scratch()
    let server = try! TestServer.answering { _ in
        Answer(
            200,
            [
                "Content-Disposition": "attachment; filename=named", "Cache-Control": "max-age=99",
                "Last-Modified": "Tue, 01 Sep 2020 00:00:00 GMT", "Set-Cookie": "id=secret",
            ], body: "new")
    }

    /// `failures` is such as `link=EPERM fsync=EIO`.
    func run(failing failures: String, _ flags: String...) async throws -> Program.Result {
        let functions = failures.split(separator: " ").map { $0.split(separator: "=") }.map { failure in
            guard failure[0] == "fallocate" else { return "long \(failure[0])() { errno = \(failure[1]); return -1; }" }
            return """
                #include <sys/syscall.h>
                long syscall(long number, long a, long b, long c, long d, long e, long f) {
                    if (number == SYS_fallocate) { errno = \(failure[1]); return -1; }
                    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
                    return real(number, a, b, c, d, e, f);
                }
                """
        }
        return try await dhttp.run(
            flags + ["--ip", "127.0.0.1", server.url()],
            environment: dhttp.scratch.preloading(functions.joined(separator: "\n")))
    }

    @Test(arguments: ["link=EPERM linkat=EPERM", "link=ENOSYS linkat=ENOSYS", "fsync=EINVAL", "fsync=ENOSYS"])
    func aNewFileIsSaved(failures: String) async throws {
        #expect(try await run(failing: failures, "-OJ", "--output-dir", folder.path).errors == "")
        #expect(try File.names(inDirectory: folder.path) == ["named"])
        #expect(try folder.read("named").text == "new")
    }

    @Test(arguments: [
        "linkat=EPERM", "listxattr=ENOSYS", "fchown=ENOSYS", "fchmod=ENOSYS", "fsync=EINVAL",
        "fchmod=EPERM fallocate=ENOSYS", "rename=ENOSYS fallocate=EINVAL",
    ])
    func anOldFileIsReplacedAndKeepsItsMode(failures: String) async throws {
        chmod(try folder.write("file", "earlier"), 0o640)
        #expect(try await run(failing: failures, "-o", folder["file"]).errors == "")
        #expect(try File.names(inDirectory: folder.path) == ["file"])
        #expect(try folder.read("file").text == "new")
        #expect(try File(reading: folder["file"]).status.mode == 0o640)
    }

    @Test(arguments: ["-N", "-C-", "--no-silent"]) func aWriteThatFailsLateIsAFailure(flag: String) async throws {
        #expect(try await run(failing: "fsync=EIO", flag, "-o", folder["file"]).status == 23)
    }

    @Test func aTimeThatCannotBeSetIsTold() async throws {
        #expect(try await run(failing: "utimensat=EPERM", "-Ro", folder["file"]).errors.contains("Cannot set the time"))
        #expect(try folder.read("file").text == "new")
    }

    @Test(.enabled(if: geteuid() == 0, "needs to give a file away"))
    func cookiesStayOutOfAFileThatAnotherUserKeepsReadableByAll() async throws {
        let jar = try folder.write("jar", "")
        try #require(chmod(jar, 0o666) == 0 && chown(jar, 1, 1) == 0)
        #expect(try await run(failing: "fchown=EPERM fchmod=EPERM", "-c", jar).status == 23)
        #expect(try folder.read("jar").isEmpty)
    }

    @Test func aCacheIsMeasuredWithoutLocks() async throws {
        #expect(try await run(failing: "flock=ENOLCK", "--cache-dir", folder.path).text == "new")
        #expect(try Int(folder.read("direct-http-1/.usage").text.trimmed) ?? 0 > 0)
    }
}

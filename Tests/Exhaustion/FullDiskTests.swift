import DirectHTTP
import Foundation
import Testing

/// The small disk of a test that runs `.inNamespaces`.
private struct Disk {
    static let complaint = "No space left on device"

    let path: String

    init() throws { path = try #require(InNamespaces.smallDisk) }

    subscript(name: String) -> String { path + "/" + name }

    var names: [String] { get throws { try FileManager.default.contentsOfDirectory(atPath: path).sorted() } }

    func read(_ name: String) throws -> [UInt8] { Array(try Data(contentsOf: URL(fileURLWithPath: self[name]))) }

    func write(_ name: String, _ text: String) throws {
        try Data(text.utf8).write(to: URL(fileURLWithPath: self[name]))
    }

    func whileFull<Value>(_ work: () async throws -> Value) async throws -> Value {
        let (ballast, block) = (open(self["ballast"], O_WRONLY | O_CREAT | O_CLOEXEC, 0o600), noise(4096))
        defer { close(ballast) }
        unlink(self["ballast"])
        while Foundation.write(ballast, block, block.count) > 0 {}
        try #require(errno == ENOSPC)
        return try await work()
    }
}

@Suite(.takesTurns, .needsNamespaces) struct FullDiskTests {
    let body = noise(200_000)

    private func serve(_ headers: HeaderFields = [:]) throws -> TestServer {
        try TestServer.answering(tls: nil, port: freePort()) { [body] _ in
            Answer(status: 200, headers: headers, body: body)
        }
    }

    @Test(.inNamespaces) func aDownloadKeepsTheEarlierFile() async throws {
        let (disk, server, client) = (try Disk(), try serve(), DirectClient.testing())
        try disk.write("file", "earlier")
        let error = try await disk.whileFull {
            try await #require(throws: DirectError.self) {
                try await client.download(server.request(), to: disk["file"])
            }
        }
        #expect(error.code == .fileFailed)
        #expect(error.reason.contains(disk["file"]))
        #expect(error.reason.contains(Disk.complaint))
        #expect(try disk.read("file").text == "earlier")
        #expect(try disk.names == ["file"])
        try await client.download(server.request(), to: disk["file"])
        #expect(try disk.read("file") == body)
    }

    @Test(.inNamespaces) func aCookieFileKeepsItsCookies() async throws {
        let (disk, jar, url) = (try Disk(), CookieJar(), try DirectURL("https://a.example.test/"))
        jar.setCookie("first=1", from: url)
        try jar.save(to: disk["jar"])
        let earlier = try disk.read("jar")
        jar.setCookie("second=2", from: url)
        let error = try await disk.whileFull {
            try #require(throws: DirectError.self) { try jar.save(to: disk["jar"]) }
        }
        #expect(error.code == .fileFailed)
        #expect(error.reason.contains(Disk.complaint))
        #expect(try disk.read("jar") == earlier)
        #expect(try disk.names == ["jar"])
        try jar.save(to: disk["jar"])
        #expect(try disk.read("jar").text.contains("second"))
    }

    @Test(.inNamespaces) func theCacheKeepsServingAndLaterStoresAgain() async throws {
        let (disk, server) = (try Disk(), try serve(["Cache-Control": "max-age=3600"]))
        let client = try DirectClient.testing { $0.options.cache = try .disk(directory: disk.path) }
        func statuses(_ paths: String...) async throws -> [CacheStatus?] {
            var statuses: [CacheStatus?] = []
            for path in paths {
                let response = try await client.send(server.request(path))
                #expect(response.body == body)
                statuses.append(response.metrics.cacheStatus)
            }
            return statuses
        }
        #expect(try await statuses("/old") == [.miss])
        #expect(try await disk.whileFull { try await statuses("/new", "/new", "/old") } == [.miss, .miss, .hit])
        #expect(try await statuses("/new", "/new", "/old") == [.miss, .hit, .hit])
    }

    @Test(.inNamespaces) func savedAnswersSurviveAndAreLaterBroughtUpToDate() async throws {
        let (disk, warnings) = (try Disk(), Watched<[String]>([]))
        let earlier = try String(contentsOfFile: fixturePath("dns-cache-v1.json"), encoding: .utf8)
        try disk.write("answers", earlier)
        let client = DirectClient.resolving(with: ScriptedResolver("first", [.loopback])) {
            $0.resolving.cache.file = disk["answers"]
            $0.warningHandler = { message in warnings.update { $0.append(message) } }
        }
        try await disk.whileFull {
            try await client.preresolve(["during.test"])
            try await warnings.wait { $0.contains { $0.contains(Disk.complaint) } }
        }
        #expect(try disk.read("answers").text == earlier)
        try await client.preresolve(["after.test"])
        await client.shutdown()
        let saved = try disk.read("answers").text
        #expect(["a.example.test", "during.test", "after.test"].allSatisfy(saved.contains))
        #expect(try disk.names == ["answers"])
    }

    @Test(.inNamespaces) func theCommandKeepsWhatItsFilesHeld() async throws {
        let (disk, server) = (try Disk(), try serve(["Set-Cookie": "a=1"]))
        let url = server.url(host: "127.0.0.1")
        for words in [[url, "-o"], [url, "-o", "/dev/null", "-c"], ["load", url, "-n", "1", "--html"]] {
            try disk.write("file", "earlier")
            let failed = try await disk.whileFull { try await Program.dhttp.run(words + [disk["file"]]) }
            #expect(failed.status == 23, "\(words): \(failed.errors)")
            #expect(failed.errors.contains(Disk.complaint), "\(words): \(failed.errors)")
            #expect(failed.errors.contains(disk["file"]))
            #expect(failed.output.isEmpty == (words[0] != "load"))
            #expect(try disk.read("file").text == "earlier", "\(words)")
            #expect(try disk.names == ["file"], "\(words)")
            #expect(try await Program.dhttp.run(words + [disk["file"]]).status == 0)
            #expect(try disk.read("file").count > 50)
            #expect(try disk.names == ["file"])
        }
    }
}

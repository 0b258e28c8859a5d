import CDirectSystem
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct HostProcessTests {
    private struct CountingResolver: AddressResolver {
        let name = "counting"
        let asked = Watched(0)

        func resolve(_ host: String) async throws -> ResolverAnswer {
            asked.update { $0 += 1 }
            return try await SystemResolver().resolve(host)
        }
    }

    /// No lookup ends for half a minute, so whatever finishes has not waited for one.
    @Test(.needsNamespaces, .inNamespaces) func aSilentNameServerHoldsUpNothingElse() async throws {
        let scratch = try Scratch()
        let settings = try scratch.write("resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:2\n")
        try #require(try await Program("mount").run(["--bind", settings, "/etc/resolv.conf"]).status == 0)
        try "40000 50000".write(toFile: "/proc/sys/net/ipv4/ip_local_port_range", atomically: false, encoding: .utf8)
        let silent = try ScriptedDNSServer(port: 53) { _ in [] }
        let (server, resolver, ended) = (try TestServer.answering(), CountingResolver(), Watched(0))
        let client = DirectClient.resolving(with: resolver)
        let lookups = Task {
            try await inParallel(1000) { number in
                _ = try? await client.send(server.byName(host: "n\(number).test"))
                ended.update { $0 += 1 }
            }
        }
        try await resolver.asked.wait { $0 == 1000 }
        try await silent.queries.wait { $0.count > 128 }

        #expect(try await client.send(server.request()).text == "ok")
        for queue in [DispatchQueue(label: "host"), .global(), .main] {
            await withCheckedContinuation { done in queue.async { done.resume() } }
        }
        #expect(try await client.send(server.byName(host: "localhost")).text == "ok")
        #expect(ended.value == 0)
        #expect(try FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").count < 300)
        lookups.cancel()
    }

    @Test(.needsLinux, arguments: Wire.allCases) func aProcessThatWasStoppedReadsWhatHasCome(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            let process = pid_t(request.headers["x-process"]!)!
            try peer.sendHead(to: request)
            kill(process, SIGSTOP)
            defer { kill(process, SIGCONT) }
            while try !String(contentsOfFile: "/proc/\(process)/stat", encoding: .utf8).contains(") T") { usleep(1000) }
            try peer.sendPiece("late".bytes, to: request)
            try peer.finish(request)
            // The stop itself is the subject, and must outlast the timeout.
            usleep(2_500_000)
        }
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            let anchors = try TrustAnchors(bytes: remote.root.bytes)
            let client = DirectClient.testing {
                $0.trust.defaultPolicy.anchors = anchors
                $0.options.silenceTimeout = .seconds(2)
            }
            #expect(
                try await client.send(remote.request().with { $0.headerFields["X-Process"] = "\(getpid())" }).text
                    == "late")
        }
    }

    #if os(Linux)
        @Test func lookupsUnderALongTimeoutKeepNoMemory() async {
            await #expect(processExitsWith: .success) {
                let client = DirectClient.resolving(with: SlowDenial()) {
                    $0.resolving.cache.capacity = 16
                    $0.options.totalTimeout = .seconds(3600)
                }
                let before = mallinfo2().uordblks
                try await inParallel(10_000, width: 16) { number in
                    let error = try await client.failure(of: DirectRequest(url: "https://n\(number).test/"))
                    #expect(error.code == .nameNotResolved)
                }
                try await poll { mallinfo2().uordblks < before + 10_000 * 200 }
            }
        }
    #endif
}

private struct SlowDenial: AddressResolver {
    let name = "denial"

    func resolve(_ host: String) async -> ResolverAnswer {
        for _ in 0..<5 { await Task.yield() }
        return ResolverAnswer(addresses: [])
    }
}

import DirectHTTP
import Foundation
import Testing

/// The limit is the whole process's, so each client runs in a process of its own. Its server stays in this one.
@Suite(.takesTurns) struct DescriptorExhaustionTests {
    @Test func aClientThatCannotStartOrConnectSaysSoAndRecovers() async throws {
        let server = try TestServer.answering()
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            let anchors = try TrustAnchors(bytes: remote.root.bytes)
            let client = DirectClient.testing { $0.trust.defaultPolicy.anchors = anchors }
            let request = try remote.request(.post).with { $0.options.reusesConnections = false }
            for step in ["start an event loop", "open a socket"] {
                let error = try await withoutDescriptors { try await client.failure(of: request) }
                #expect(error.code == .localResourcesExhausted)
                #expect(!error.serverMayHaveSeenRequest)
                #expect(error.description.contains(step))
                #expect(error.description.contains("ulimit -n"))
                #expect(try await client.send(request).text == "ok")
            }
        }
        #expect(server.requests.count == 2)
    }

    @Test func theSystemsRootsAreReadAgainIfDescriptorsRanOut() async throws {
        let server = try TestServer.answering()
        for variable in ["SSL_CERT_FILE", "SSL_CERT_DIR"] {
            await #expect(processExitsWith: .success) {
                [remote = Remote(server) as Remote, variable = variable as String] in
                let scratch = try Scratch()
                let file = try scratch.write("roots.pem", remote.root)
                for name in ["SSL_CERT_FILE", "SSL_CERT_DIR"] { unsetenv(name) }
                setenv(variable, variable == "SSL_CERT_FILE" ? file : scratch.path, 1)
                let (usual, isScarce) = (Int(getdtablesize()), Watched(true))
                let client = DirectClient.testing {
                    $0.trust = TrustConfiguration()
                    // The secrets are logged after the socket is opened, and before the roots are needed.
                    $0.connections.keyLog = { _ in limitDescriptors(to: isScarce.value ? 0 : usual) }
                }
                #expect(try await client.failure(of: remote.request()).code == .localResourcesExhausted)
                isScarce.update { $0 = false }
                limitDescriptors(to: usual)
                #expect(try await client.send(remote.request()).text == "ok")
                withExtendedLifetime(scratch) {}
            }
        }
        #expect(server.requests.count == 2)
    }

    @Test func theSystemResolverIsNotBlamed() async throws {
        let server = try TestServer.answering(tls: nil, port: freePort())
        await #expect(processExitsWith: .success) { [remote = Remote(server, host: "localhost") as Remote] in
            // Time stands still, so a remembered failure would never be forgotten.
            let client = DirectClient.resolving(with: SystemResolver())
            let request = try DirectRequest(url: remote.url).with { $0.options.addressFamily = .ipv4 }
            // Starts the loop and Dispatch's timers.
            try await client.preconnect(for: DirectRequest(url: remote.url.replacing("localhost", with: "127.0.0.1")))
            try await Task.sleep(for: .milliseconds(1))
            for _ in 0..<3 {
                let error = try await withoutDescriptors { try await client.failure(of: request) }
                #expect(error.code == .localResourcesExhausted)
            }
            #expect(try await client.send(request).text == "ok")
        }
        #expect(server.requests.count == 1)
    }

    @Test func aPostStillInvalidatesTheDiskCache() async throws {
        let server = try TestServer.answering(tls: nil) { _ in .cacheable() }
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            let cache = try CachingClient(.disk)
            #expect(try await cache.status(remote.request()) == .miss)
            _ = try await withoutDescriptors { try await cache.client.send(remote.request(.post)) }
            #expect(try await cache.status(remote.request()) == .miss)
            #expect(try await cache.status(remote.request()) == .hit)
        }
        #expect(server.requests.map(\.method) == ["GET", "POST", "GET"])
    }

    @Test func savedAnswersThatCouldNotBeReadAreNotReplaced() async {
        await #expect(processExitsWith: .success) {
            let (scratch, warnings) = (try Scratch(), Watched<[String]>([]))
            let saved = try String(contentsOfFile: fixturePath("dns-cache-v1.json"), encoding: .utf8)
            let path = try scratch.write("answers", saved)
            let (usual, resolver) = (Int(getdtablesize()), StarvingResolver())
            let client = DirectClient.resolving(with: resolver) {
                $0.resolving.cache.file = path
                $0.warningHandler = { message in
                    limitDescriptors(to: usual)
                    warnings.update { $0.append(message) }
                }
            }
            try await client.preresolve(["new.example.test"])
            await client.shutdown()
            #expect(warnings.value.map { $0.contains("Too many open files") } == [true])
            #expect(try scratch.read("answers").text == saved)
        }
    }
}

/// Its name is first asked for once the client's loop has started, and before the saved answers are read.
private final class StarvingResolver: AddressResolver {
    private let wasAsked = Latch()

    var name: String {
        if !wasAsked.value { limitDescriptors(to: 0) }
        wasAsked.open()
        return "first"
    }

    func resolve(_ host: String) -> ResolverAnswer { ResolverAnswer(addresses: [.loopback]) }
}

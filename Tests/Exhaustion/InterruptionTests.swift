import DirectHTTP
import Foundation
import Synchronization
import Testing

/// Keeps sending one thread a signal whose handler does not restart calls, as a profiler's timer may.
private enum Storm {
    static let target = Atomic<pthread_t>(0)
    static let caught = Atomic(0)

    static func start() {
        _ = caught.load(ordering: .relaxed)
        var action = sigaction()
        action.__sigaction_handler.sa_handler = { _ in Storm.caught.add(1, ordering: .relaxed) }
        sigaction(SIGUSR1, &action, nil)
        Thread.detachNewThread {
            while usleep(200) == 0 {
                if case let thread = target.load(ordering: .relaxed), thread != 0 { pthread_kill(thread, SIGUSR1) }
            }
        }
    }

    /// Dispatch's threads block signals until they are told otherwise.
    static func aimAtThisThread() {
        var signals = sigset_t()
        sigaddset(&signals, SIGUSR1)
        pthread_sigmask(SIG_UNBLOCK, &signals, nil)
        target.store(pthread_self(), ordering: .relaxed)
    }

    static func blockForSomeSignals() {
        let enough = caught.load(ordering: .relaxed) + 5
        let deadline = Date() + testTimeout
        while caught.load(ordering: .relaxed) < enough, Date() < deadline { usleep(200) }
    }
}

@Suite(.takesTurns) struct InterruptionTests {
    @Test func signalsToTheLoopDisturbNoExchange() async {
        await #expect(processExitsWith: .success) {
            let body = noise(300_000)
            Storm.start()
            for wire in Wire.allCases {
                let server = try TestServer.answering(wire) { Answer(status: 200, body: $0.body) }
                // The key log and the observer's progress reports run on the loop.
                let client = DirectClient.testing {
                    $0.connections.keyLog = { _ in Storm.aimAtThisThread() }
                    $0.options.observer = { if $0.kind == .uploadProgressed { Storm.aimAtThisThread() } }
                }
                let request = try server.request(method: .post, body: .bytes(body))
                let enough = Storm.caught.load(ordering: .relaxed) + 200
                try await client.keepSending(request) { response in
                    #expect(response.body.isSame(as: body))
                    #expect(response.metrics.resendCount == 0)
                    return Storm.caught.load(ordering: .relaxed) > enough
                }
                Storm.target.store(0, ordering: .relaxed)
                #expect(server.connectionCount == 1)
            }
        }
    }

    @Test func signalsDoNotCutTheOpeningOrReadingOfAFile() async {
        await #expect(processExitsWith: .success) {
            let (scratch, jar) = (try Scratch(), CookieJar())
            try #require(mkfifo(scratch["pipe"], 0o600) == 0)
            Storm.start()
            Thread.detachNewThread {
                Storm.blockForSomeSignals()
                let pipe = FileHandle(forWritingAtPath: scratch["pipe"])
                for name in ["a", "b"] {
                    Storm.blockForSomeSignals()
                    pipe?.write(Data("a.example.test\tFALSE\t/\tFALSE\t0\t\(name)\t1\n".utf8))
                }
                try? pipe?.close()
            }
            try await onThread {
                Storm.aimAtThisThread()
                try jar.load(file: scratch["pipe"])
                // A signal that is on its way must find the thread alive.
                Storm.target.store(0, ordering: .relaxed)
                usleep(10_000)
            }
            #expect(jar.cookies.map(\.name) == ["a", "b"])
        }
    }

    /// Being stopped and continued interrupts `epoll_wait` even in threads that block every signal.
    @Test(arguments: Wire.allCases) func theCommandSurvivesBeingSuspended(wire: Wire) async throws {
        let (scratch, child, body) = (try Scratch(), Watched<pid_t>(0), noise(40_000))
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try child.block { $0 != 0 }
            try peer.sendHead(to: request)
            for start in stride(from: 0, to: body.count, by: 2000) {
                var stopped = siginfo_t()
                kill(child.value, SIGSTOP)
                waitid(P_PID, id_t(child.value), &stopped, WSTOPPED | WEXITED | WNOWAIT)
                try peer.sendPiece(Array(body[start..<start + 2000]), to: request)
                kill(child.value, SIGCONT)
            }
            try peer.finish(request)
            peer.waitForClose()
        }
        let trust = try scratch.write("ca.pem", TestCertificate.root.pem)
        let dhttp = try Program.dhttp.start(["--cacert", trust, "--ip", "127.0.0.1", server.url()], in: scratch)
        child.update { $0 = dhttp.id }
        #expect(try await onThread { dhttp.wait() } == 0)
        #expect(try scratch.read("out").isSame(as: body))
    }
}

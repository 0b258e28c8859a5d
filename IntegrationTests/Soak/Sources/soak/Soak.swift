import Dice
import DirectHTTP
import Foundation

/// The client's side of the soak, which run.py starts.
///
/// It prints `storm` and `calm` as those phases begin, waits for a line to say that the faults have ended, and last
/// prints its counts.
@main struct Soak: Sendable {
    private static let visitorThreads = 8
    /// Fewer than the clients would like to have.
    private static let descriptorLimit = 128

    private let setup: Setup
    private let watchdog: Watchdog
    private let deadline: ContinuousClock.Instant

    static func main() async throws {
        let setup = try Setup(CommandLine.arguments)
        Ledger.open(at: setup.folder + "/ledger")
        logMemory(to: setup.folder + "/memory")
        let soak = Soak(
            setup: setup, watchdog: Watchdog(timeout: 30 * setup.slowness), deadline: .now + setup.duration)
        // Dispatch opens a descriptor for each clock at its first use, and keeps it.
        try await Task.sleep(for: .milliseconds(250), clock: .continuous)
        try await Task.sleep(for: .milliseconds(250), clock: .suspending)
        let baseline = descriptors
        var limit = rlimit(rlim_cur: rlim_t(descriptorLimit), rlim_max: rlim_t(descriptorLimit))
        guard setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit) == 0 else { fail("setrlimit failed") }
        await soak.run()

        // A loop's descriptors close when Dispatch has let go of them, which nothing announces.
        for _ in 0..<500 where descriptors.count > baseline.count { try await Task.sleep(for: .milliseconds(10)) }
        guard descriptors.count <= baseline.count else { fail("\(baseline) were open before, and now \(descriptors)") }
        say("total\trequests\t\(Caller.started.load(ordering: .relaxed))")
        say("total\thung\t\(Caller.hung.load(ordering: .relaxed))")
        say("total\tdescriptors before\t\(baseline.count)\ntotal\tdescriptors after\t\(descriptors.count)")
        Tally.lines.forEach(say)
    }

    private static var descriptors: [String] {
        let files = FileManager.default
        let folder = "/proc/self/fd/"
        return try! files.contentsOfDirectory(atPath: folder).compactMap {
            try? files.destinationOfSymbolicLink(atPath: folder + $0)
        }
    }

    private static func say(_ line: String) { FileHandle.standardOutput.write(Data((line + "\n").utf8)) }

    private var isStormy: Bool { Caller.started.load(ordering: .relaxed) < setup.requests && .now < deadline }

    private func run() async {
        var dice = Dice(seed: setup.seed)
        let residents = [
            (ProtocolPreference.http1Only, 1), (.http1Only, 2), (.automatic, 1), (.automatic, 2), (.http3Only, 2),
            (.http3Preferred, 1),
        ].map {
            setup.makeClient($0, loops: $1, dice: &dice)
        }
        Self.say("storm")
        await withDiscardingTaskGroup { group in
            for (index, client) in residents.enumerated() {
                for _ in 0..<client.callerCount {
                    let caller = Caller(client: client, setup: setup, dice: dice.split())
                    let loop = dice.oneIn(2) ? dice.pick(try! client.taskExecutors) : nil
                    group.addTask(executorPreference: loop) { await keepCalling(caller, as: "client \(index)") }
                }
            }
            for client in residents where client.configuration.options.protocols != .http3Only {
                let echoer = Echoer(client: client, setup: setup, dice: dice.split())
                group.addTask { await keepEchoing(echoer) }
            }
            group.addTask { [dice = dice.split()] in await keepRotatingTrust(of: residents, dice: dice) }
            for _ in 0..<Self.visitorThreads {
                group.addTask { [dice = dice.split()] in await onThread { keepVisiting(dice: dice) } }
            }
        }
        ShiftingResolver.isCalm.store(true, ordering: .relaxed)
        Self.say("calm")
        await onThread { _ = readLine() }
        for client in residents { await requireRecovery(of: client, dice: &dice) }
        await TrustRotation.requireNoneKept(by: residents)

        // What is left without connections and threads is all that could have grown for good. Dispatch's threads exit
        // after five idle seconds.
        for client in residents { client.networkChanged() }
        try? await Task.sleep(for: .seconds(7))
        Self.say("total\tallocated KiB when idle\t\(allocatedKiB)")

        let post = watchdog.watch("shutting down")
        // The others are just dropped.
        for client in [residents[0], residents[3]] { await client.shutdown() }
        post.progressed()
    }

    private func keepCalling(_ caller: Caller, as name: String) async {
        var caller = caller
        let post = watchdog.watch("a request of \(name)")
        while isStormy {
            await caller.call()
            post.progressed()
        }
    }

    private func keepEchoing(_ echoer: Echoer) async {
        var echoer = echoer
        let post = watchdog.watch("a WebSocket")
        while isStormy {
            await echoer.converse()
            post.progressed()
            try? await Task.sleep(for: .milliseconds(100))
        }
    }

    private func keepRotatingTrust(of clients: [DirectClient], dice: Dice) async {
        var dice = dice
        while isStormy {
            TrustRotation.rotate(dice.pick(clients), setup: setup, dice: &dice)
            try? await Task.sleep(for: .milliseconds(dice.size(bits: 12)))
        }
    }

    /// Makes clients and gets rid of them while they are in use, so that the last reference goes on any thread.
    private func keepVisiting(dice: Dice) {
        var dice = dice
        let post = watchdog.watch("a short-lived client")
        let calls = DispatchGroup()
        while isStormy {
            visit(calls, dice: &dice)
            // Listing them takes one too, and ends the run if the clients have left none.
            if Self.descriptors.count > Self.descriptorLimit * 5 / 8 { Tally.count(.descriptorsScarce) }
            calls.wait()
            usleep(UInt32(dice.roll(0...500_000 * setup.slowness)))
            post.progressed()
        }
    }

    private func visit(_ calls: DispatchGroup, dice: inout Dice) {
        func start(_ work: @escaping @Sendable () async -> Void) {
            calls.enter()
            Task {
                await work()
                calls.leave()
            }
        }
        let client = setup.makeClient(
            dice.pick([.http1Only, .automatic, .http3Preferred]), loops: dice.roll(1...2), dice: &dice)
        let shutsDown = dice.oneIn(3)
        for _ in 0..<dice.roll(1...4) {
            start { [dice = dice.split()] in
                var caller = Caller(client: client, setup: setup, dice: dice, expectsShutdown: shutsDown)
                for _ in 0..<4 { await caller.call() }
            }
        }
        usleep(UInt32(dice.size(bits: 16)))
        Tally.count(shutsDown ? .clientShutDown : .clientDropped)
        guard shutsDown else { return }
        start { [isAbrupt = dice.oneIn(2)] in
            if isAbrupt { withUnsafeCurrentTask { $0?.cancel() } }
            await client.shutdown()
        }
    }

    /// Once the faults have ended, a client that lived through them must soon serve a full load without one error.
    private func requireRecovery(of client: DirectClient, dice: inout Dice) async {
        let post = watchdog.watch("recovering after the faults")
        defer { post.progressed() }
        for _ in 0..<20 {
            let isFlawless = await withTaskGroup { group in
                for _ in 0..<client.callerCount {
                    group.addTask { [dice = dice.split()] in
                        var caller = Caller(client: client, setup: setup, dice: dice, isFickle: false)
                        return await caller.call()
                    }
                }
                return await group.allSatisfy { $0 }
            }
            if isFlawless { return }
            try? await Task.sleep(for: .milliseconds(200))
        }
        fail("a client still fails after the faults have ended")
    }

    private func onThread(_ work: @escaping @Sendable () -> Void) async {
        await withCheckedContinuation { continuation in
            Thread.detachNewThread {
                work()
                continuation.resume()
            }
        }
    }
}

extension DirectClient {
    /// More than an HTTP/1.1 pool has connections, and more than an HTTP/2 connection has streams.
    fileprivate var callerCount: Int { configuration.options.protocols == .http1Only ? 24 : 256 }
}

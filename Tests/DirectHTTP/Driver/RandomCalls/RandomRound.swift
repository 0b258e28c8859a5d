import DirectHTTP
import Foundation

/// One client with every feature on, which makes random calls and may be shut down in their midst.
struct RandomRound {
    private enum Shutdown: CaseIterable { case afterwards, graceful, cancelled }

    private static let callCount = 24
    private static let uploadPiece = noise(40_000)

    /// Without those of the threads for files, which end by themselves when they have been idle for a while.
    static var permitCount: Int { DescriptorBudget.shared.claimCount - BlockingWork.files.threadCount }

    private let ledger = CallLedger()
    /// It skips the short waits. A long one can only end with its call.
    private let clock = ClientClock.manual { clock, delay in
        if delay < .seconds(1) { clock.advance(by: delay) }
    }
    private let scratch: Scratch
    private let calls: [RandomCall]
    private let servers: [Wire: [TestServer]]
    private let client: DirectClient
    private let shutdown: Shutdown
    private let isShutdownDue = Promise<Void>()

    init(seed: Int) throws {
        var random = SeededGenerator(seed: seed)
        let (scratch, ledger, clock, isShutdownDue) = (try Scratch(), ledger, clock, isShutdownDue)
        let calls = (0..<Self.callCount).map {
            RandomCall(CallPlan(number: $0, using: &random), ledger: ledger, clock: clock)
        }
        (self.scratch, self.calls) = (scratch, calls)
        servers = try Dictionary(
            uniqueKeysWithValues: Wire.allCases.map { wire in
                (wire, try (0..<2).map { _ in try TestServer.serving(calls, over: wire, ledger: ledger) })
            })
        shutdown = random.oneIn(2) ? .afterwards : random.pick([.graceful, .cancelled])
        let (eventCount, lastEvent) = (Watched(0), random.number(in: 1...8 * Self.callCount))
        func interceptor(at layer: CallPlan.Layer) -> Intercepting {
            Intercepting { request, next in
                guard let call = calls.named(in: request.headerFields) else { return try await next(request) }
                return try await call.intercept(request, at: layer, next: next)
            }
        }
        client = try DirectClient.testing {
            ($0.clock, $0.loopCount) = (clock, random.number(in: 1...2))
            $0.connections.maxPerOrigin = random.number(in: 2...8)
            $0.connections.addressOrder = random.pick([.inOrder, .roundRobin, .leastLoaded])
            ($0.interceptors, $0.attemptInterceptors) = ([interceptor(at: .call)], [interceptor(at: .attempt)])
            $0.options.cookieJar = CookieJar()
            $0.options.cache = random.oneIn(2) ? .memory() : try .disk(directory: scratch["cache"])
            $0.options.observer = { event in
                ledger.observe(event)
                eventCount.update { $0 += 1 }
                if eventCount.value >= lastEvent { isShutdownDue.fulfil(with: .success(())) }
            }
        }
    }

    func run() async throws -> Set<CallLedger.Sight> {
        let loops = try client.taskExecutors.map { $0 as! EventLoop }
        // Each loop has its poller's permits, and the listeners their sockets, for as long as the round lives.
        let (permits, descriptors) = ((kqueueModel == nil ? 2 : 1) * loops.count, try openDescriptors())
        let stopping = Task { [shutdown] in
            guard shutdown != .afterwards, (try? await isShutdownDue.value) != nil else { return }
            if shutdown == .cancelled { withUnsafeCurrentTask { $0?.cancel() } }
            await client.shutdown()
        }
        try await inParallel(calls.count, width: 6) { try await make(calls[$0]) }
        isShutdownDue.fulfil(with: .success(()))
        await stopping.value

        func held() async -> [String: Int] {
            let pools = await client.snapshot().pools
            let connections = pools.flatMap(\.connections)
            var counts = ledger.counts
            counts["window bytes"] = ReceiveWindow.leasedBytes
            counts["alarms"] = clock.alarmCount + ClientClock.system.alarmCount
            counts["waiting requests"] = pools.reduce(0) { $0 + $1.waitingRequests }
            counts["pool slots"] = connections.reduce(0) { $0 + $1.activeRequests }
            counts["descriptor permits"] = Self.permitCount - permits - connections.count
            for loop in loops { counts["exchanges", default: 0] += await loop.counts.exchanges }
            return counts
        }
        // A shutdown would hide what only it gives back.
        try await expectNone(held)
        await client.shutdown()
        try await expectNone {
            var counts = await held()
            counts["pools"] = await client.snapshot().pools.count
            counts["descriptors"] = try openDescriptors().subtracting(descriptors).count
            for loop in loops { counts["timers", default: 0] += await loop.counts.timers }
            return counts
        }
        ledger.kept.update { $0 = [] }
        try await expectNone { ledger.counts }
        return ledger.seen.value
    }

    private func make(_ call: RandomCall) async throws {
        do { try await call.run(request(for: call), on: client, in: scratch) } catch {
            ledger.note(error)
            let isExpected = error is DirectError || error is RandomCall.Refusal
            guard isExpected, !call.plan.mustSucceed || shutdown != .afterwards else {
                throw BrokenRule(description: "\(call.plan) failed: \(error)")
            }
        }
    }

    private func request(for call: RandomCall) throws -> DirectRequest {
        let plan = call.plan
        let origin = plan.wire == .http1 ? "https://a.example.test" : "https://b.example.test"
        var token = try DirectRequest(url: origin + "/token")
        token.options.endpoints = servers[plan.wire]?.map(\.listener.endpoint)
        var request = token
        request.url = try DirectURL(origin + plan.path)
        request.headerFields["X-Call"] = "\(plan.number)"
        request.options.observer = { _ in call.step() }
        request.options.totalTimeout = plan.disturbance == .expire ? CallPlan.timeAllowed.duration : .seconds(3600)
        request.options.retries = RetryPolicy(
            firstDelay: .milliseconds(1), hedgeDelay: plan.hedgesAtOnce ? .milliseconds(1) : .seconds(60))
        request.options.challengeHandler = { [client, ledger, token] _ in
            ledger.see(.challenge)
            call.step()
            return .bearer(try await client.send(token).text)
        }
        guard plan.uploads else { return request }
        request.method = .put
        request.body = .replayableStream {
            AsyncStream<[UInt8]> { chunks in
                for _ in 0..<(plan.isLarge ? 8 : 1) { chunks.yield(Self.uploadPiece) }
                chunks.finish()
            }
        }
        return request
    }

    /// Sockets and this round's files. Dispatch opens descriptors of other kinds when it likes.
    private func openDescriptors() throws -> Set<String> {
        let targets = try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").compactMap {
            try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/" + $0)
        }
        return Set(targets.filter { $0.hasPrefix("socket:") || $0.hasPrefix(scratch.path) })
    }
}

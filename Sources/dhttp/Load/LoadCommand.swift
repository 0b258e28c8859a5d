import DirectHTTP
import DirectHTTPFoundation
import Glibc

/// `dhttp load URL`: puts the URL's addresses under load and reports on each.
struct LoadCommand {
    private var arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty || !arguments.load.urlFiles.isEmpty || arguments.load.mixFile != nil
        else {
            throw .usage("load takes a URL, --urls or --mix.")
        }
        guard arguments.request.uploads.count <= 1 else { throw .usage("load takes one -T, for all its URLs.") }
        let reusesConnections = arguments.load.reusesConnections
        guard reusesConnections || arguments.load.streams == 1 else {
            throw .usage("With --new-connections a connection carries one request, so -m must be 1.")
        }
        guard !reusesConnections || arguments.load.sources.isEmpty else {
            throw .usage("--sources needs --new-connections. For one source address, use --interface.")
        }
        guard arguments.load.startAt ?? 0 < LoadClock.now + 86_400_000_000 else {
            throw .usage("--start-at is more than a day away.")
        }
        if arguments.load.hasPlaceholders, let flag = arguments.load.unfillableFlag {
            throw Placeholder.unfillable(in: "--" + flag)
        }
        self.arguments = arguments
        // Through a proxy from the environment, the results would not be those of the addresses.
        if arguments.proxy.url == nil { self.arguments.proxy.url = "" }
    }

    func run() async throws -> Int32 {
        let (urls, mix) = try targets()
        var configuration = try await arguments.makeConfiguration(for: urls)
        if arguments.proxy.url == "" { configuration.options.proxies = nil }
        let source = try await RequestSource(arguments, urls: urls, mix: mix, configuration: configuration)
        let plan = try LoadPlan(arguments.load, addressCount: source.spread)
        if plan.spread < source.spread {
            arguments.global.warn(
                "-c \(plan.connections) reaches only the first \(plan.spread) of \(source.spread) addresses.")
        }
        plan.apply(to: &configuration)
        Self.allowAllOpenFiles()
        let presenter = try Presenter(arguments)
        let client = DirectClient(configuration: configuration)
        let loops = try client.taskExecutors
        // Requests that queued for a descriptor would be counted as the server's latency.
        let room = DescriptorBudget.shared.claimProcess()
        guard min(plan.connections, plan.requests ?? .max) <= room else {
            throw Failure.usage(
                "The limit on open files (ulimit -n) leaves room for \(room) connections, not \(plan.connections).")
        }
        let log = try arguments.load.logFile.map(RequestLog.init)
        try await waitForStart()

        let shared = LoadRun(
            client: client, plan: plan, source: source, log: log, start: LoadClock.now + arguments.load.warmUp)
        let lanes = plan.lanes
        let workers = loops.indices.map { loop in LoadWorker(shared, lanes: lanes.filter { $0.loop == loop }) }
        let pacer = LoadPacer(shared, workers: workers, showsProgress: arguments.global.showsProgress)
        let cpuTime = await pacer.run(on: loops)
        if let mistake = shared.mistake.withLock({ $0 }) { throw mistake }
        let assessment = Assessment(
            of: Self.report(of: workers, shared, cpuTime: cpuTime), by: arguments.verdict.thresholds)
        try presenter.show(assessment)
        try log?.finish()
        await client.shutdown()

        if let signal = LoadPacer.signal { return 128 + signal }
        try assessment.checkThresholds()
        if assessment.total.responses == 0, let failure = workers.lazy.compactMap(\.recorder.firstFailure).first {
            throw Failure(exitCode: failure.exitCode, "No request got a response. \(failure.message)")
        }
        try assessment.checkForSuccess()
        return 0
    }

    /// With a list or a mix, the operand is only what their paths are on.
    private func targets() throws -> (urls: [DirectURL], mix: [MixFile.Entry]) {
        let typed = arguments.url.operands.map { arguments.url.typed($0) }
        try refuseUnfillable(origins: typed)
        guard !typed.contains(where: \.isWebSocket) else {
            throw Failure.usage("load sends requests, and opens no WebSockets.")
        }
        let given = try typed.map { try DirectURL($0) }
        guard !arguments.load.urlFiles.isEmpty || arguments.load.mixFile != nil else { return (given, []) }
        guard given.count <= 1 else {
            throw Failure.usage("With --urls or --mix, load takes one URL, as the base for paths.")
        }
        guard let mix = try arguments.load.mixFile.map({ try MixFile.entries(inFile: $0, base: typed.first) }) else {
            let urls = try arguments.load.urlFiles.flatMap { try URLList.urls(inFile: $0, base: given.first) }
            try refuseUnfillable(origins: urls.map(TypedURL.init))
            return (urls, [])
        }
        try refuseUnfillable(origins: mix.map(\.url))
        if arguments.load.hasPlaceholders, let member = mix.lazy.compactMap(\.unfillableMember).first {
            throw Placeholder.unfillable(in: "the \(member) of a mix")
        }
        return (try mix.map { try DirectURL($0.url) }, mix)
    }

    private func refuseUnfillable(origins urls: [TypedURL]) throws(Failure) {
        guard arguments.load.hasPlaceholders, urls.contains(where: { Placeholder.occurs(in: $0.origin, .url) }) else {
            return
        }
        throw Placeholder.unfillable(in: "a URL's host, user or password")
    }

    private func waitForStart() async throws {
        guard let start = arguments.load.startAt else { return }
        let wait = start - LoadClock.now
        guard wait > 0 else {
            return arguments.global.warn("--start-at passed \((-wait).timeText) ago, so the run starts now.")
        }
        if arguments.global.showsProgress && Terminal.isInteractive {
            Terminal.showStatus("starting in \(wait.timeText)")
        }
        try await Task.sleep(for: .microseconds(wait), tolerance: .zero)
    }

    /// The usual soft limit of 1,024 is for programs that call `select`.
    private static func allowAllOpenFiles() {
        var limit = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        guard getrlimit(resource, &limit) == 0 else { return }
        limit.rlim_cur = limit.rlim_max
        // If it fails, the old limit stands, and a run that does not fit in it is refused.
        _ = setrlimit(resource, &limit)
    }

    private static func report(of workers: [LoadWorker], _ shared: LoadRun, cpuTime: Int) -> LoadReport {
        let plan = shared.plan
        let first = shared.source.entries[0].request
        var report = LoadReport()
        for worker in workers { report.add(worker.recorder.report) }
        var run = LoadReport.Run(
            id: UUID().uuidString, machine: ProcessInfo.processInfo.hostName,
            target: "\(first.method.rawValue) \(first.url.description.prefix { $0 != "?" && $0 != "#" })",
            urlCount: shared.source.entries.count, connections: plan.connections, streams: plan.arguments.streams,
            threads: plan.threads, stages: plan.stages, notes: shared.source.notes)
        run.cpuTime = cpuTime
        run.cores = max(1, min(plan.threads, ProcessInfo.processInfo.activeProcessorCount))
        run.wasInterrupted = LoadPacer.signal != nil
        run.scheduled = report.total.outcomes
        run.lateStarts = workers.reduce(0) { $0 + $1.arrivals.lateStarts }

        // A schedule lasts until its last request's slot is over, or ten requests at ten a second would seem faster.
        let plannedEnd = min(plan.duration.map { shared.start + $0 } ?? .max, run.wasInterrupted ? LoadClock.now : .max)
        let endsByCount = plan.stages.isEmpty && plan.requests != nil
        func settle(_ tally: Tally) -> Tally {
            var tally = tally
            if plan.stages.isEmpty, !endsByCount { tally.sendingEnd = plannedEnd }
            tally.sendingEnd = max(shared.start, (endsByCount ? min : max)(tally.sendingEnd, plannedEnd))
            return tally
        }
        report.addresses = report.addresses.mapValues(settle)
        report.requests = report.requests.mapValues(settle)
        run.startedAt = shared.start
        run.endedAt = workers.reduce(max(shared.start, report.total.sendingEnd)) { max($0, $1.recorder.lastEnd) }
        report.runs = [run]
        return report
    }
}

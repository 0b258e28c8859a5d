import DirectHTTP
import FoundationEssentials
import Glibc

/// `dhttp load URL`: puts the URL's addresses under load and reports on each.
struct LoadCommand {
    private var arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty || !arguments.load.urlFiles.isEmpty else {
            throw .usage("load takes a URL, or --urls.")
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
        self.arguments = arguments
        // Through a proxy from the environment, the results would not be those of the addresses.
        if arguments.proxy.url == nil { self.arguments.proxy.url = "" }
    }

    func run() async throws -> Int32 {
        let urls = try urls()
        var configuration = try await arguments.makeConfiguration(for: urls)
        if arguments.proxy.url == "" { configuration.options.proxies = nil }
        let targets = try await Targets(urls, arguments: arguments, configuration: configuration)
        let plan = try LoadPlan(arguments.load, addressCount: targets.spread)
        if plan.spread < targets.spread {
            arguments.global.warn(
                "-c \(plan.connections) reaches only the first \(plan.spread) of \(targets.spread) addresses.")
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
        try await waitForStart()

        let shared = LoadWorker.Shared(
            client: client, plan: plan, targets: targets, start: LoadClock.now + arguments.load.warmUp)
        let lanes = plan.lanes
        let workers = loops.indices.map { loop in LoadWorker(shared, lanes: lanes.filter { $0.loop == loop }) }
        let pacer = LoadPacer(
            shared, workers: workers, showsProgress: arguments.global.showsProgress && Terminal.isInteractive)
        let cpuTime = await pacer.run(on: loops)
        if let mistake = shared.mistake.withLock({ $0 }) { throw mistake }
        let report = Self.report(of: workers, shared, cpuTime: cpuTime)
        try presenter.show(report)
        await client.shutdown()

        if let signal = LoadPacer.signal { return 128 + signal }
        try arguments.load.thresholds.check(report)
        if report.total.responses == 0, let failure = workers.lazy.compactMap(\.recorder.firstFailure).first {
            throw Failure(exitCode: failure.exitCode, "No request got a response. \(failure.message)")
        }
        try report.checkForSuccess()
        return 0
    }

    /// With a list, the operand is only what its paths are on.
    private func urls() throws -> [DirectURL] {
        let given = try arguments.url.operands.map { try DirectURL(arguments.url.typed($0)) }
        guard !arguments.load.urlFiles.isEmpty else { return given }
        guard given.count <= 1 else { throw Failure.usage("With --urls, load takes one URL, as the base for paths.") }
        return try arguments.load.urlFiles.flatMap {
            try URLList.urls(inFile: $0, base: given.first)
        }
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
        setrlimit(resource, &limit)
    }

    private static func report(of workers: [LoadWorker], _ shared: LoadWorker.Shared, cpuTime: Int) -> LoadReport {
        let plan = shared.plan
        let first = shared.targets.requests[0]
        var run = LoadReport.Run(
            id: UUID().uuidString, machine: ProcessInfo.processInfo.hostName,
            target: "\(first.method.rawValue) \(first.url.description.prefix { $0 != "?" && $0 != "#" })",
            urlCount: shared.targets.requests.count, connections: plan.connections, streams: plan.arguments.streams,
            threads: plan.threads, rate: plan.arguments.rate)
        run.cpuTime = cpuTime
        run.cores = max(1, min(plan.threads, ProcessInfo.processInfo.activeProcessorCount))
        run.wasInterrupted = LoadPacer.signal != nil
        // A schedule lasts until its last request's slot is over, or ten requests at ten a second would seem faster.
        let plannedEnd = run.wasInterrupted ? LoadClock.now : shared.start + (run.rate == nil ? 0 : plan.duration ?? 0)
        run.startedAt = shared.start
        run.endedAt = max(shared.start, plannedEnd)

        var report = LoadReport()
        for worker in workers {
            run.scheduled += worker.scheduled
            run.lateStarts += worker.lateStarts
            run.endedAt = max(run.endedAt, worker.recorder.lastEnd)
            let tallies = zip(shared.targets.endpoints.map(\.description), worker.recorder.tallies)
            report.add(
                LoadReport(
                    addresses: Dictionary(tallies) { first, _ in first }, phases: worker.recorder.phases,
                    timeline: worker.recorder.timeline))
        }
        report.runs = [run]
        return report
    }
}

import DirectHTTP

/// `dhttp load URL`: puts the URL's addresses under load and reports on each.
struct LoadCommand {
    private var arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty || !arguments.load.urlFiles.isEmpty || arguments.load.requestFile != nil
        else {
            throw .usage("load takes a URL, --urls, --mix or --steps.")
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
        guard !arguments.load.stopsOnBreach || !arguments.verdict.thresholds.isEmpty else {
            throw .usage("--stop-on-breach needs a threshold, such as --max-p99 250ms.")
        }
        if arguments.load.hasPlaceholders, let flag = arguments.load.unfillableFlag {
            throw Placeholder.unfillable(in: "--" + flag)
        }
        self.arguments = arguments
        // Through a proxy from the environment, the results would not be those of the addresses.
        if arguments.proxy.url == nil { self.arguments.proxy.url = "" }
    }

    func run() async throws -> Int32 {
        let (urls, lines) = try targets()
        var configuration = try await arguments.makeConfiguration(for: urls)
        if arguments.proxy.url == "" { configuration.options.proxies = nil }
        let source = try await RequestSource(arguments, urls: urls, lines: lines, configuration: configuration)
        let plan = try LoadPlan(arguments.load, addressCount: source.spread, rowCount: source.rows?.count)
        try check(arguments.verdict.thresholds, on: source)
        if plan.spread < source.spread {
            arguments.global.warn(
                "-c \(plan.connections) reaches only the first \(plan.spread) of \(source.spread) addresses.")
        }
        plan.apply(to: &configuration)
        CurrentProcess.allowAllOpenFiles()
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
            client: client, plan: plan, source: source, thresholds: arguments.verdict.thresholds, log: log,
            start: LoadClock.now + arguments.load.warmUp)
        let lanes = plan.lanes
        let workers = loops.indices.map { loop in LoadWorker(shared, lanes: lanes.filter { $0.loop == loop }) }
        let pacer = LoadPacer(shared, workers: workers, showsProgress: arguments.global.showsProgress)
        let cpuTime = await pacer.run(on: loops)
        if let mistake = shared.mistake.withLock({ $0 }) { throw mistake }
        let assessment = Assessment(
            of: LoadReport(of: workers, shared, cpuTime: cpuTime), by: arguments.verdict.thresholds)
        try presenter.show(assessment)
        try log?.finish()
        await client.shutdown()

        if let signal = Signals.caught { return 128 + signal }
        try assessment.checkThresholds()
        if let stop = assessment.stops.first { throw Failure(exitCode: Threshold.exitCode, stop) }
        if assessment.total.responses == 0, let failure = workers.lazy.compactMap(\.recorder.firstFailure).first {
            throw Failure(exitCode: failure.exitCode, "No request got a response. \(failure.message)")
        }
        try assessment.checkForSuccess()
        return 0
    }

    /// With a file of requests, the operand is only what their paths are on.
    private func targets() throws -> (urls: [DirectURL], lines: [RequestFile.Entry]) {
        let typed = arguments.url.operands.map { arguments.url.typed($0) }
        try check(typed)
        let given = try typed.map { try DirectURL($0) }
        guard !arguments.load.urlFiles.isEmpty || arguments.load.requestFile != nil else { return (given, []) }
        guard given.count <= 1 else {
            throw Failure.usage("With --urls, --mix or --steps, load takes one URL, as the base for paths.")
        }
        guard let (path, kind) = arguments.load.requestFile else {
            let urls = try arguments.load.urlFiles.flatMap { try URLList.urls(inFile: $0, base: given.first) }
            try check(urls.map(TypedURL.init))
            return (urls, [])
        }
        let lines = try RequestFile.entries(inFile: path, of: kind, base: typed.first)
        try check(lines.map(\.line.url))
        if arguments.load.hasPlaceholders, let member = lines.lazy.compactMap(\.unfillableMember).first {
            throw Placeholder.unfillable(in: "the \(member) of --\(kind)")
        }
        return (try lines.map { try DirectURL($0.line.url) }, lines)
    }

    private func check(_ urls: [TypedURL]) throws(Failure) {
        if arguments.load.hasPlaceholders, urls.contains(where: { Placeholder.occurs(in: $0.origin, .url) }) {
            throw Placeholder.unfillable(in: "a URL's host, user or password")
        }
        guard !urls.contains(where: \.isWebSocket) else {
            throw .usage("load sends requests, and opens no WebSockets.")
        }
    }

    private func check(_ thresholds: [Threshold], on source: RequestSource) throws(Failure) {
        let names = thresholds.compactMap(\.request).unique
        guard !names.isEmpty else { return }
        guard source.entries.count <= LoadReport.maxRequests else {
            throw .usage("A threshold cannot name a request of a list of over \(LoadReport.maxRequests).")
        }
        try Threshold.check(thresholds, against: source.entries.map(\.name))
        guard names.count * source.endpoints.count <= LoadReport.maxBreakdownRows else {
            throw .usage(
                "The requests with thresholds times the addresses can be at most \(LoadReport.maxBreakdownRows).")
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
}

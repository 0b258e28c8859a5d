import DirectHTTP

/// How much load there is, and how it is shared out over loops and addresses.
struct LoadPlan: Sendable {
    /// The callers of one loop that keep to one index in the list of addresses. A slow address can then hold up
    /// neither the connections nor the schedule of another.
    struct Lane: Sendable {
        let loop: Int
        let addressIndex: Int
        var callers: Int
        /// Its share of a schedule.
        var offset = 0
        var stride = 1
        /// The number of its first caller among all.
        var firstCaller = 0
    }

    static let maxCallers = 250_000
    static let maxStages = 256

    let arguments: LoadArguments
    let connections: Int
    let threads: Int
    /// Over how many addresses a request is spread.
    let spread: Int
    /// Nil where only the other of the two ends the run. An open loop has both.
    let requests: Int?
    let duration: Int?
    /// Empty for a closed loop.
    let stages: [Stage]

    /// `rowCount` is that of the table, if there is one.
    init(_ arguments: LoadArguments, addressCount: Int, rowCount: Int? = nil) throws(Failure) {
        self.arguments = arguments
        let mostUsers = arguments.stepsFile == nil ? .max : rowCount ?? .max
        let usual = max(addressCount, arguments.rates.isEmpty ? 10 : 100)
        connections = arguments.connections ?? max(1, min(usual, mostUsers / arguments.streams))
        guard connections * arguments.streams <= Self.maxCallers else {
            throw .usage("-c times -m can be at most \(Self.maxCallers).")
        }
        guard connections * arguments.streams <= mostUsers else {
            throw .usage(
                "Each of the \((connections * arguments.streams).grouped) users needs a row of its own, and --rows has "
                    + "\(mostUsers.grouped). Add rows, or lower -c or -m.")
        }
        threads = min(arguments.threads, connections)
        spread = min(addressCount, connections)
        guard max(1, arguments.durations.count) == max(1, arguments.rates.count),
            arguments.rates.count <= Self.maxStages
        else {
            throw .usage("Each stage needs a --rate and a --duration, as in --rate 0..50,50 --duration 10,60.")
        }
        let durations = arguments.durations.isEmpty && arguments.requests == nil ? [10_000_000] : arguments.durations
        guard let first = arguments.rates.first else {
            requests = arguments.requests
            duration = durations.first
            stages = []
            return
        }
        guard !durations.isEmpty || first.from == first.to else { throw .usage("A ramp needs --duration.") }
        guard arguments.rates.contains(where: { $0.from + $0.to > 0 }) else {
            throw .usage("--rate is zero throughout.")
        }
        let limit = arguments.requests.map(Double.init) ?? .infinity
        let lengths = durations.isEmpty ? [Int(min(1e15, (limit * 1e6 / first.from).rounded(.up)))] : durations
        stages = zip(arguments.rates, lengths).map { Stage(from: $0.from, to: $0.to, duration: $1) }
        let count = min(limit, (stages.reduce(0) { $0 + $1.count } * (1 - 1e-14)).rounded(.up))
        guard count <= Double(LoadReport.largestCount), stages.duration < 1_000_000_000_000_000 else {
            throw .usage("That schedule is too long. Shorten --duration or -n, or change --rate.")
        }
        requests = Int(count)
        duration = Schedule(stages: stages, start: 0, count: Int(count), warmUp: 0, grace: 0).end
    }

    func schedule(from start: Int) -> Schedule? {
        stages.isEmpty
            ? nil
            : Schedule(
                stages: stages, start: start, count: requests ?? 0, warmUp: arguments.warmUp, grace: arguments.grace)
    }

    /// Connections go to loops in turn, as the client shares them out, and to addresses in turn. Each address gets an
    /// equal part of a schedule.
    var lanes: [Lane] {
        var earlier = 0
        return (0..<spread).flatMap { addressIndex in
            var callers = [Int](repeating: 0, count: threads)
            for connection in stride(from: addressIndex, to: connections, by: spread) {
                callers[connection % threads] += arguments.streams
            }
            let loops = callers.indices.filter { callers[$0] > 0 }
            return loops.enumerated().map { turn, loop in
                defer { earlier += callers[loop] }
                return Lane(
                    loop: loop, addressIndex: addressIndex, callers: callers[loop],
                    offset: addressIndex + turn * spread,
                    stride: spread * loops.count, firstCaller: earlier)
            }
        }
    }

    func apply(to configuration: inout DirectClient.Configuration) {
        configuration.loopCount = threads
        configuration.connections.maxPerOrigin = connections
        configuration.connections.maxHTTP2Streams = arguments.streams
        configuration.connections.maxWaitingRequests = Self.maxCallers * threads
        configuration.options.totalTimeout = arguments.timeout ?? configuration.options.attemptTimeout ?? .seconds(30)
        configuration.options.reusesConnections = arguments.reusesConnections
        configuration.options.resumesSessions = arguments.resumesSessions
        configuration.options.silenceTimeout = .unlimited
    }
}

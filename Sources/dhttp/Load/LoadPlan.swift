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
    }

    static let maxCallers = 250_000

    let arguments: LoadArguments
    let connections: Int
    let threads: Int
    /// Over how many addresses a request is spread.
    let spread: Int
    /// Nil where only the other of the two ends the run. An open loop has both.
    let requests: Int?
    let duration: Int?

    init(_ arguments: LoadArguments, addressCount: Int) throws(Failure) {
        self.arguments = arguments
        connections = arguments.connections ?? max(addressCount, arguments.rate == nil ? 10 : 100)
        guard connections * arguments.streams <= Self.maxCallers else {
            throw .usage("-c times -m can be at most \(Self.maxCallers).")
        }
        threads = min(arguments.threads, connections)
        spread = min(addressCount, connections)
        let duration = arguments.duration ?? (arguments.requests == nil ? 10_000_000 : nil)
        guard let rate = arguments.rate else {
            requests = arguments.requests
            self.duration = duration
            return
        }
        let fitting = duration.map { (Double($0) * rate / 1e6 * (1 - 1e-14)).rounded(.up) }
        let count = min(fitting ?? .infinity, arguments.requests.map(Double.init) ?? .infinity)
        guard count <= Double(LoadReport.largestCount), count / rate < 1e9 else {
            throw .usage("That schedule is too long. Shorten --duration or -n, or change --rate.")
        }
        requests = Int(count)
        self.duration = min(duration ?? .max, Int(count * 1e6 / rate))
    }

    /// Connections go to loops in turn, as the client shares them out, and to addresses in turn. Each address gets an
    /// equal part of a schedule.
    var lanes: [Lane] {
        (0..<spread).flatMap { addressIndex in
            var callers = [Int](repeating: 0, count: threads)
            for connection in stride(from: addressIndex, to: connections, by: spread) {
                callers[connection % threads] += arguments.streams
            }
            let loops = callers.indices.filter { callers[$0] > 0 }
            return loops.enumerated().map { turn, loop in
                Lane(
                    loop: loop, addressIndex: addressIndex, callers: callers[loop],
                    offset: addressIndex + turn * spread,
                    stride: spread * loops.count)
            }
        }
    }

    func apply(to configuration: inout DirectClient.Configuration) {
        configuration.loopCount = threads
        configuration.connections.maxPerOrigin = connections
        configuration.connections.maxHTTP2Streams = arguments.streams
        configuration.connections.maxWaitingRequests = Self.maxCallers * threads
        configuration.options.totalTimeout = arguments.timeout
        configuration.options.reusesConnections = arguments.reusesConnections
        configuration.options.resumesSessions = arguments.resumesSessions
        configuration.options.silenceTimeout = .unlimited
    }
}

import DirectHTTP
import DirectHTTPFoundation

/// The flags of `load`. Times are microseconds.
struct LoadArguments: Sendable {
    var requests: Int?
    /// One of each for every stage.
    var durations: [Int] = []
    var rates: [(from: Double, to: Double)] = []
    var connections: Int?
    var streams = 1
    var threads = 1
    var warmUp = 0
    var grace = 1_000_000
    var timeout: Duration?
    var reusesConnections = true
    var resumesSessions = true
    var startAt: Int?
    var urlFiles: [String] = []
    var sources: [IPAddress] = []
    var mixFile: String?
    var stepsFile: String?
    var rowsFile: String?
    var logFile: String?
    var stopsOnBreach = false
    var hasPlaceholders = true
    /// A flag that has a placeholder in its value, and is never filled in.
    var unfillableFlag: String?

    var requestFile: (path: String, kind: RequestLine.Kind)? {
        stepsFile.map { ($0, .steps) } ?? mixFile.map { ($0, .mix) }
    }
}

extension String {
    func rate() throws(BadValue) -> Double {
        let unit = [("/s", 1.0), ("/m", 60), ("/h", 3600)].first { hasSuffix($0.0) } ?? ("", 1)
        guard let number = Double(dropLast(unit.0.count)), number == 0 || (1e-4...1e8).contains(number / unit.1) else {
            throw BadValue(expected: "a number of requests a second, such as 500, or one with /m or /h")
        }
        return number / unit.1
    }

    /// A unit at the end of a ramp holds for its start too.
    fileprivate func ramp() throws(BadValue) -> (from: Double, to: Double) {
        let ends = split(separator: "..", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
        let unit = ends[0].contains("/") ? "" : drop { $0 != "/" }
        return (try (ends[0] + unit).rate(), try ends[ends.count - 1].rate())
    }

    fileprivate func pointInTime() throws(BadValue) -> Int {
        let hasZone = hasSuffix("Z") || dropFirst(19).contains { "+-".contains($0) }
        let date = hasZone ? try? Date(self, strategy: .iso8601) : nil
        guard let seconds = Double(self) ?? date?.timeIntervalSince1970, (1e9..<1e10).contains(seconds) else {
            throw BadValue(expected: "Unix seconds, or a time with its zone such as 2030-01-31T12:00:00Z")
        }
        return Int(seconds * 1e6)
    }
}

extension FlagGroup {
    static let load = Self(
        "Load", \.load,
        [
            .value("requests", "n", as: "COUNT", "Stop after this many requests, or rounds of --steps") {
                $0.requests = try $1.count(in: 1...LoadReport.largestCount)
            },
            .value("duration", as: "SECONDS[,...]", "Start requests for this long (default 10, unless -n is given)") {
                $0.durations = try $1.split(separator: ",").map { try String($0).duration().microseconds }
                guard $0.durations.min() ?? 0 > 0 else { throw BadValue(expected: "a time above zero") }
            },
            .value(
                "rate", as: "RATE[..RATE][,...]", "Start this many a second, however slow the server is; a ramp; stages"
            ) {
                $0.rates = try $1.split(separator: ",", omittingEmptySubsequences: false).map { try String($0).ramp() }
            },
            .value("connections", "c", as: "COUNT", "Connections over all addresses (default 10; 100 with --rate)") {
                $0.connections = try $1.count(in: 1...LoadPlan.maxCallers)
            },
            .value("streams", "m", as: "COUNT", "Requests at once on an HTTP/2 connection (default 1)") {
                $0.streams = try $1.count(in: 1...LoadPlan.maxCallers)
            },
            .value("threads", "t", as: "COUNT", "Event loops (default 1)") {
                $0.threads = try $1.count(in: 1...256)
            },
            .value("warm-up", as: "SECONDS", "Run this long before measuring") {
                $0.warmUp = try $1.duration().microseconds
            },
            .value("timeout", as: "SECONDS", "Limit each request (default 30, or that of --max-time)") {
                $0.timeout = try $1.timeLimit()
            },
            .value("grace", as: "SECONDS", "How long after a schedule's end late requests may start (default 1)") {
                $0.grace = try $1.duration().microseconds
            },
            .value("start-at", as: "TIME", "Wait until this Unix or ISO 8601 time") {
                $0.startAt = try $1.pointInTime()
            },
            .value("urls", as: "FILE", "Take turns over these URLs, or paths on the URL; one a line") {
                $0.urlFiles.append($1)
            },
            .value("mix", as: "FILE", "Send a weighted mix of named requests, from JSON Lines") { $0.mixFile = $1 }
                .excluding("urls"),
            .value("steps", as: "FILE", "Have -c times -m virtual users go through these requests, from JSON Lines") {
                $0.stepsFile = $1
            }.excluding("urls", "mix"),
            .value("rows", as: "FILE", "Fill in {{column}} from this table, row by row") { $0.rowsFile = $1 },
            .toggle("no-placeholders", nil, "Send {{text}} as it is") { $0.hasPlaceholders = !$1 }.excluding("rows"),
            .value("log", as: "FILE", "Write a line of CSV for each request") { $0.logFile = $1 },
            .toggle("stop-on-breach", nil, "End the run once a threshold is surely broken") { $0.stopsOnBreach = $1 },
            .toggle("new-connections", nil, "Open a connection for each request") {
                $0.reusesConnections = !$1
            },
            .toggle("no-resume", nil, "Make a full TLS handshake on each connection") {
                $0.resumesSessions = !$1
            },
            .value("sources", as: "ADDRESS[,...]", "With --new-connections, take turns over these local addresses") {
                $0.sources += try $1.addresses()
            },
        ])
}

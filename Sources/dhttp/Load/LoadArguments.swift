import DirectHTTP
import FoundationEssentials

/// The flags of `load` and `report`. Times are microseconds.
struct LoadArguments: Sendable {
    var requests: Int?
    var duration: Int?
    var rate: Double?
    var connections: Int?
    var streams = 1
    var threads = 1
    var warmUp = 0
    var grace = 1_000_000
    var timeout = Duration.seconds(30)
    var reusesConnections = true
    var resumesSessions = true
    var startAt: Int?
    var urlFiles: [String] = []
    var sources: [IPAddress] = []
    var thresholds = Thresholds()
    var pagePath: String?
}

extension String {
    fileprivate func rate() throws(BadValue) -> Double {
        let unit = [("/s", 1.0), ("/m", 60), ("/h", 3600)].first { hasSuffix($0.0) } ?? ("", 1)
        guard let number = Double(dropLast(unit.0.count)), (1e-4...1e8).contains(number / unit.1) else {
            throw BadValue(expected: "a number of requests a second, such as 500, or one with /m or /h")
        }
        return number / unit.1
    }

    /// A bare 1 could mean 1% or all, so it is refused.
    fileprivate func share() throws(BadValue) -> Double {
        if hasSuffix("%"), let percent = Double(dropLast()), (0...100).contains(percent) { return percent / 100 }
        guard let share = Double(self), (0..<1).contains(share) else {
            throw BadValue(expected: "a percentage such as 0.5%, or a fraction below 1")
        }
        return share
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
            .value("requests", "n", as: "COUNT", "Stop after this many requests") {
                $0.requests = try $1.count(in: 1...LoadReport.largestCount)
            },
            .value("duration", as: "SECONDS", "Start requests for this long (default 10, unless -n is given)") {
                $0.duration = try $1.duration().microseconds
                guard $0.duration != 0 else { throw BadValue(expected: "a time above zero") }
            },
            .value("rate", as: "PER-SECOND", "Start requests on a fixed schedule, however slow the server is") {
                $0.rate = try $1.rate()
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
            .value("timeout", as: "SECONDS", "Limit each request (default 30)") {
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

    static let verdict = Self(
        "Verdict", \.load,
        [
            .value("html", as: "FILE", "Also draw the result as one page") { $0.pagePath = $1 },
            .value("max-p99", as: "SECONDS", "Exit 99 if the p99 latency is higher, such as 250ms") {
                $0.thresholds.p99 = try $1.duration().microseconds
            },
            .value("max-error-rate", as: "SHARE", "Exit 99 if more requests fail, such as 0.5%") {
                $0.thresholds.errorRate = try $1.share()
            },
        ])
}

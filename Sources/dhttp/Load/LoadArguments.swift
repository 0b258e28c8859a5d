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

extension Flag.Group {
    static let load = Self(
        title: "Load",
        flags: [
            Flag("requests", "n", value: "COUNT", "Stop after this many requests") {
                $0.load.requests = try $1.count(in: 1...LoadReport.largestCount)
            },
            Flag("duration", value: "SECONDS", "Start requests for this long (default 10, unless -n is given)") {
                $0.load.duration = try $1.duration().microseconds
                guard $0.load.duration != 0 else { throw BadValue(expected: "a time above zero") }
            },
            Flag("rate", value: "PER-SECOND", "Start requests on a fixed schedule, however slow the server is") {
                $0.load.rate = try $1.rate()
            },
            Flag("connections", "c", value: "COUNT", "Connections over all addresses (default 10; 100 with --rate)") {
                $0.load.connections = try $1.count(in: 1...LoadPlan.maxCallers)
            },
            Flag("streams", "m", value: "COUNT", "Requests at once on an HTTP/2 connection (default 1)") {
                $0.load.streams = try $1.count(in: 1...LoadPlan.maxCallers)
            },
            Flag("threads", "t", value: "COUNT", "Event loops (default 1)") {
                $0.load.threads = try $1.count(in: 1...256)
            },
            Flag("warm-up", value: "SECONDS", "Run this long before measuring") {
                $0.load.warmUp = try $1.duration().microseconds
            },
            Flag("timeout", value: "SECONDS", "Limit each request (default 30)") { arguments, value in
                arguments.configuration.options.totalTimeout = try value.timeLimit()
            },
            Flag("grace", value: "SECONDS", "How long after a schedule's end late requests may start (default 1)") {
                $0.load.grace = try $1.duration().microseconds
            },
            Flag("start-at", value: "TIME", "Wait until this Unix or ISO 8601 time") {
                $0.load.startAt = try $1.pointInTime()
            },
            Flag("urls", value: "FILE", "Take turns over these URLs, or paths on the URL; one a line") {
                $0.load.urlFiles.append($1)
            },
            Flag("new-connections", nil, "Open a connection for each request") {
                $0.configuration.options.reusesConnections = false
            },
            Flag("no-resume", nil, "Make a full TLS handshake on each connection") {
                $0.configuration.options.resumesSessions = false
            },
            Flag("sources", value: "ADDRESS[,...]", "With --new-connections, take turns over these local addresses") {
                $0.load.sources += try $1.addresses()
            },
        ])

    static let verdict = Self(
        title: result.title,
        flags: result.flags + [
            Flag("html", value: "FILE", "Also draw the result as one page") { $0.load.pagePath = $1 },
            Flag("max-p99", value: "SECONDS", "Exit 99 if the p99 latency is higher, such as 250ms") {
                $0.load.thresholds.p99 = try $1.duration().microseconds
            },
            Flag("max-error-rate", value: "SHARE", "Exit 99 if more requests fail, such as 0.5%") {
                $0.load.thresholds.errorRate = try $1.share()
            },
        ])

    /// Here `-m` counts streams.
    static let loadRoute = Self(
        title: route.title,
        flags: route.flags.map { flag in
            var flag = flag
            if flag.letter == "m" { flag.letter = nil }
            return flag
        })
}

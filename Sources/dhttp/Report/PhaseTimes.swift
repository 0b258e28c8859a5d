/// Where the time of the responses went.
struct PhaseTimes: Codable, Sendable, Equatable {
    /// From the intended start to the actual one, for timeouts too.
    var lag = Histogram()
    /// Redirects and challenges before the answer. Their connecting counts below too.
    var earlierHops = Histogram()
    var connect = Histogram()
    var tls = Histogram()
    var firstByte = Histogram()
    var body = Histogram()

    var named: [(name: String, times: Histogram)] {
        [
            ("start lag", lag), ("earlier hops", earlierHops), ("connect", connect), ("TLS", tls),
            ("first byte", firstByte), ("body", body),
        ]
    }

    /// A request can open a connection at each of its hops.
    func isSound(forRequests count: Int) -> Bool {
        [lag, earlierHops, firstByte, body].allSatisfy { $0.count <= count }
            && [connect, tls].allSatisfy { LoadReport.isCount($0.count) }
    }

    mutating func add(_ other: PhaseTimes) {
        lag.add(other.lag)
        earlierHops.add(other.earlierHops)
        connect.add(other.connect)
        tls.add(other.tls)
        firstByte.add(other.firstByte)
        body.add(other.body)
    }
}

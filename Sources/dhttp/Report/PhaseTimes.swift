/// Where the time of the responses went.
struct PhaseTimes: Codable, Sendable, Equatable {
    /// From the intended start to the actual one, for timeouts too.
    var lag = Histogram()
    var connect = Histogram()
    var tls = Histogram()
    var firstByte = Histogram()
    var body = Histogram()

    var named: [(name: String, times: Histogram)] {
        [("start lag", lag), ("connect", connect), ("TLS", tls), ("first byte", firstByte), ("body", body)]
    }

    mutating func add(_ other: PhaseTimes) {
        lag.add(other.lag)
        connect.add(other.connect)
        tls.add(other.tls)
        firstByte.add(other.firstByte)
        body.add(other.body)
    }
}

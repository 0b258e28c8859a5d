/// The flags that judge and show a report.
struct VerdictArguments: Sendable {
    var thresholds: [Threshold] = []
    var pagePath: String?
    var compares = false
    var maxRegression: Double?

    /// It takes the place of one on the same figure.
    fileprivate mutating func set(_ threshold: Threshold) {
        thresholds = thresholds.filter { $0.figure != threshold.figure } + [threshold]
    }
}

extension String {
    /// A bare 0.5 could mean 0.5% or half, so it is refused.
    fileprivate func share(upTo percentLimit: Double = 100) throws(BadValue) -> Double {
        guard Double(self) != 0 else { return 0 }
        guard hasSuffix("%"), let percent = Double(dropLast()), (0...percentLimit).contains(percent) else {
            throw BadValue(expected: "a percentage with its sign, such as 0.5%")
        }
        return percent / 100
    }

    /// A bare 50 is milliseconds to most load tools and seconds to our other flags, so it is refused.
    fileprivate func latency() throws(BadValue) -> Duration {
        guard Double(self) ?? 0 == 0, let time = try? duration() else {
            throw BadValue(expected: "a time with its unit, such as 50ms or 2s")
        }
        return time
    }
}

extension FlagGroup {
    static let verdict = Self(
        "Verdict", \.verdict,
        [
            .value("html", as: "FILE", "Also draw the result as one page") { $0.pagePath = $1 },
            .value(
                "max-p99", as: "TIME", "Exit 99 if an address's p99 is higher, such as 250ms; also --max-p50 and so on"
            ) {
                options, value in
                guard let (number, time) = value.cut(at: " "), let percent = Double(number), percent > 0, percent <= 100
                else {
                    throw BadValue(expected: "a percentile above 0 and up to 100 in its name")
                }
                options.set(.latency(percent: percent, limit: try time.latency().microseconds))
            }.numbered(after: "max-p"),
            .value("max-error-rate", as: "SHARE", "Exit 99 if more of an address's requests fail, such as 0.5%") {
                $0.set(.errorRate(try $1.share()))
            },
            .value("min-rate", as: "PER-SECOND", "Exit 99 if fewer requests succeed in all") {
                $0.set(.rate(try $1.rate()))
            },
            .toggle("compare", nil, "Set two results side by side: BEFORE AFTER") { $0.compares = $1 }.excluding(
                "html"),
            .value("max-regression", as: "SHARE", "With --compare, exit 99 if a figure is worse by more, such as 10%") {
                $0.maxRegression = try $1.share(upTo: 1e6)
            },
        ])
}

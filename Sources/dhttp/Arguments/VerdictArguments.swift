/// The flags that judge and show a report.
struct VerdictArguments: Sendable {
    var thresholds: [Threshold] = []
    var pagePath: String?
    var jsonPath: String?
    var usesSavedThresholds = true
    var compares = false
    var maxRegression: Double?

    /// `text` is a limit, or a request's name, `=` and a limit. It takes the place of one on the same figure.
    fileprivate mutating func set(_ text: String, rule: (String) throws -> Threshold.Rule) throws {
        let scalars = text.unicodeScalars
        let sign = scalars.lastIndex(of: "=")
        let threshold = Threshold(
            rule: try rule(sign.map { String(scalars[$0...].dropFirst()) } ?? text),
            request: sign.map { String(scalars[..<$0]).shortened })
        thresholds = thresholds.replaced(by: [threshold])
        guard thresholds.count <= Threshold.maxCount else {
            throw BadValue(expected: "at most \(Threshold.maxCount) thresholds with the others")
        }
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
            .value("output", "o", as: "FILE", "Also save the result as JSON") { $0.jsonPath = $1 },
            .value(
                "max-p99", as: "[NAME=]TIME",
                "Exit 99 if an address's p99 is higher, such as 250ms; also --max-p50 and so on"
            ) {
                options, value in
                guard let (number, time) = value.cut(at: " "), let percent = Double(number), percent > 0, percent <= 100
                else {
                    throw BadValue(expected: "a percentile above 0 and up to 100 in its name")
                }
                try options.set(time) { .latency(percent: percent, limit: try $0.latency().microseconds) }
            }.numbered(after: "max-p"),
            .value("max-error-rate", as: "[NAME=]SHARE", "Exit 99 if more of an address's requests fail, such as 0.5%")
            {
                try $0.set($1) { .errorRate(limit: try $0.share()) }
            },
            .value("min-rate", as: "[NAME=]RATE", "Exit 99 if fewer requests or rounds a second succeed in all") {
                try $0.set($1) { .rate(least: try $0.rate()) }
            },
            .toggle("no-saved-thresholds", nil, "Leave out the thresholds that the runs were given") {
                $0.usesSavedThresholds = !$1
            },
            .toggle("compare", nil, "Set two results side by side: BEFORE AFTER") { $0.compares = $1 },
            .value("max-regression", as: "SHARE", "With --compare, exit 99 if a figure is worse by more, such as 10%") {
                $0.maxRegression = try $1.share(upTo: 1e6)
            },
        ])
}

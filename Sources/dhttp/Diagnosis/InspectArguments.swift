struct InspectArguments: Sendable {
    var targetsFile: String?
    var sendsRequest = true
    var headerNames: [String] = []
    var leastDays: Double?
    var rounds = 1
    var interval = Duration.seconds(10)
    var outputPath = "-"
}

extension String {
    func days() throws(BadValue) -> Double {
        guard let days = Double(dropLast(hasSuffix("d") ? 1 : 0)), (0...1e6).contains(days) else {
            throw BadValue(expected: "a number of days, such as 30")
        }
        return days
    }
}

extension FlagGroup {
    static let inspect = Self(
        "Inspect", \.inspect,
        [
            .value("targets", as: "FILE", "Inspect these named requests, from JSON Lines") { $0.targetsFile = $1 },
            .plain("connect-only", nil, "Send no request") { $0.sendsRequest = false }
                .excluding("expect-status", "expect-body", "show-header"),
            .value("show-header", as: "NAME[,...]", "Set these headers of the answers side by side") {
                $0.headerNames += $1.split(separator: ",").map { String($0).withoutPadding.lowercased() }
            },
            .value("expires-within", as: "DAYS", "Exit 99 if a certificate ends sooner") {
                $0.leastDays = try $1.days()
            },
            .value("repeat", as: "COUNT", "Inspect this often; 0 is until it is stopped") { options, value in
                let count = try value.count()
                options.rounds = count == 0 ? .max : count
            },
            .value("interval", as: "SECONDS", "Start a round this often (default 10)") {
                $0.interval = try $1.duration()
            },
            .value("output", "o", as: "FILE", "Replace this file with each round's result") { $0.outputPath = $1 },
        ])
}

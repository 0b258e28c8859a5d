/// `dhttp report FILE...`: merges results, and shows them as `dhttp load` would have.
struct ReportCommand {
    private let arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.operands.isEmpty else { throw .usage("report takes files from dhttp load --format json.") }
        self.arguments = arguments
    }

    func run() throws -> Int32 {
        var report = LoadReport()
        for path in arguments.operands { try ReportFile.merge(Input.text(of: path), named: path, into: &report) }
        let presenter = try Presenter(arguments)
        try presenter.show(report)
        try arguments.load.thresholds.check(report)
        return 0
    }
}

/// Writes a report in the forms that the flags ask for.
struct Presenter {
    private let arguments: Arguments
    private let page: Output?

    /// Creates the page's file, so that a bad path fails before a run and not after it.
    init(_ arguments: Arguments) throws(Failure) {
        self.arguments = arguments
        page = try arguments.load.pagePath.map { path throws(Failure) in try Output.file(path) }
    }

    func show(_ report: LoadReport) throws {
        if page !== Output.standard {
            try Output.standard.write(
                arguments.output.printsJSON ? ReportFile.text(of: report) : ReportTables(report).text)
        }
        try page?.write(ReportPage(report).html)
        guard !arguments.output.isSilent else { return }
        for warning in report.warnings { Terminal.warn(warning.shortened) }
    }
}

/// What a report must meet for the exit code to be zero.
struct Thresholds: Sendable {
    /// No transfer ends with it.
    static let exitCode: Int32 = 99

    var p99: Int?
    var errorRate: Double?

    func check(_ report: LoadReport) throws(Failure) {
        let total = report.total
        var breaches: [String] = []
        if let p99, case let measured = total.latency.percentile(99), measured > p99 || total.latency.count == 0 {
            breaches.append(
                total.latency.count == 0
                    ? "No latency was measured to hold against --max-p99."
                    : "The p99 latency is \(measured.timeText), over the \(p99.timeText) of --max-p99.")
        }
        if let errorRate, total.errorRate > errorRate || total.outcomes == total.interrupted {
            breaches.append(
                total.outcomes == total.interrupted
                    ? "No request ended to hold against --max-error-rate."
                    : "The error rate is \(total.errorRate.percentText), over the \(errorRate.percentText) of --max-error-rate."
            )
        }
        guard breaches.isEmpty else { throw Failure(exitCode: Self.exitCode, breaches.joined(separator: " ")) }
    }
}

/// `dhttp report FILE...`: merges results, and shows them as `dhttp load` would have.
struct ReportCommand {
    private let arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty else { throw .usage("report takes files from dhttp load --format json.") }
        self.arguments = arguments
    }

    func run() throws -> Int32 {
        var report = LoadReport()
        for path in arguments.url.operands {
            try ReportFile.merge(Input(path).text(limit: ReportFile.maxBytes), named: path, into: &report)
        }
        let presenter = try Presenter(arguments)
        try presenter.show(report)
        try arguments.load.thresholds.check(report)
        try report.checkForSuccess()
        return 0
    }
}

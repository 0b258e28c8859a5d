/// `dhttp report FILE...`: merges results and shows them as `dhttp load` would have, or compares two.
struct ReportCommand {
    private let arguments: Arguments
    private let paths: [String]

    init(_ arguments: Arguments) throws(Failure) {
        self.arguments = arguments
        paths = arguments.url.operands
        guard !paths.isEmpty else { throw .usage("report takes files from dhttp load --format json.") }
        guard arguments.verdict.compares ? paths.count == 2 : arguments.verdict.maxRegression == nil else {
            throw .usage("To compare, give --compare BEFORE AFTER.")
        }
    }

    func run() throws -> Int32 {
        let flags = arguments.verdict
        let report = try Self.merge(paths.dropFirst(flags.compares ? 1 : 0))
        try Threshold.check(flags.thresholds, against: report.requests.keys.sorted())
        let thresholds = (flags.usesSavedThresholds ? report.thresholds : []).replaced(by: flags.thresholds)
        let assessment = Assessment(of: report, by: thresholds)
        let presenter = try Presenter(arguments)
        if flags.compares {
            let before = try Self.merge(paths.prefix(1))
            let comparison = Comparison(
                before: before, after: report, tolerance: flags.maxRegression, thresholds: thresholds)
            for (path, report) in zip(paths, [before, report]) {
                for warning in report.warnings { arguments.global.warn("\(path): \(warning.shortened)") }
            }
            try presenter.show(
                text: { comparison.text }, json: { try comparison.jsonText() + "\n" },
                html: {
                    ComparisonPage(comparison, before: Assessment(of: before, by: thresholds), after: assessment).html
                })
            try comparison.check()
            // A ramp is meant to break its thresholds, so only those of the flags gate a comparison.
            try Assessment(of: report, by: flags.thresholds).checkThresholds()
        } else {
            try presenter.show(assessment)
            try assessment.checkThresholds()
        }
        try assessment.checkForSuccess()
        return 0
    }

    private static func merge(_ paths: ArraySlice<String>) throws(Failure) -> LoadReport {
        var merged = MergedReport()
        for path in paths {
            try ReportFile.merge(Input(path).text(limit: ReportFile.maxBytes), named: path, into: &merged)
        }
        return try merged.whole()
    }
}

/// Reports that are being added up.
struct MergedReport {
    private var sum = LoadReport()
    private var spans: [(start: Int, end: Int, source: String)] = []

    mutating func add(_ report: LoadReport, from source: String) throws(Failure) {
        sum.add(report)
        if let flaw = sum.flaw { throw .cannotRead("Cannot merge \(source): with it, \(flaw).") }
        spans.append((report.startedAt, report.endedAt, source))
    }

    /// Runs at different times would add up to one that never took place.
    func whole() throws(Failure) -> LoadReport {
        var end: Int?
        for span in spans.sorted(by: { $0.start < $1.start }) {
            guard span.start <= end ?? .max else {
                throw .usage(
                    "The run in \(span.source) began after the others had ended. Set two side by side with --compare, "
                        + "or start runs together with --start-at.")
            }
            end = max(end ?? 0, span.end)
        }
        return sum
    }
}

/// Writes a report in the forms that the flags ask for.
struct Presenter {
    private let arguments: Arguments
    private let page: Output?

    /// Creates the page's file, so that a bad path fails before a run and not after it.
    init(_ arguments: Arguments) throws(Failure) {
        self.arguments = arguments
        page = try arguments.verdict.pagePath.map { path throws(Failure) in try Output.replacing(path) }
    }

    /// A run cannot be had again, so one output that fails does not cost the other.
    func show(_ assessment: Assessment) throws {
        let saved = Result {
            try page?.write(ReportPage(assessment).html)
            try page?.finish()
        }
        if page !== Output.standard {
            try Output.standard.write(
                arguments.global.format == "json" ? ReportFile.text(of: assessment) : ReportTables(assessment).text)
        }
        try saved.get()
        for warning in assessment.report.warnings { arguments.global.warn(warning.shortened) }
    }
}

/// Writes a result in the forms that the flags ask for.
struct Presenter {
    private let global: GlobalArguments
    private let page: Output?
    private let saved: Output?

    /// Creates the files, so that a bad path fails before a run and not after it.
    init(_ arguments: Arguments) throws(Failure) {
        let flags = arguments.verdict
        let paths = [flags.pagePath, flags.jsonPath, arguments.load.logFile].compactMap(\.self)
        guard Set(paths).count == paths.count else {
            throw .usage("--html, -o and --log each need a file of their own.")
        }
        global = arguments.global
        page = try flags.pagePath.map { path throws(Failure) in try Output.replacing(path) }
        saved = try flags.jsonPath.map { path throws(Failure) in try Output.replacing(path) }
    }

    func show(_ assessment: Assessment) throws {
        try show(
            text: { ReportTables(assessment).text }, json: { try ReportFile.text(of: assessment) },
            html: { ReportPage(assessment).html })
        for warning in assessment.report.warnings { global.warn(warning.shortened) }
    }

    /// A run cannot be had again, so one output that fails does not cost the others.
    func show(text: () -> String, json: () throws -> String, html: () -> String) throws {
        func write(_ contents: () throws -> String, to output: Output?) -> Result<Void, any Error> {
            Result {
                try output?.write(contents())
                try output?.finish()
            }
        }
        let results = [write(json, to: saved), write(html, to: page)]
        if page !== Output.standard, saved !== Output.standard {
            try Output.standard.write(global.format == "json" ? json() : text())
        }
        for result in results { try result.get() }
    }
}

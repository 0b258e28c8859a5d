extension LoadReport {
    /// A start that is this late is not down to the timer's grain.
    static let noticeableLag = 10_000

    /// What a request that is due has to wait for.
    var callerNoun: String { runs.contains { $0.rounds != nil } ? "user" : "connection" }

    /// Reasons not to take the figures as the server's.
    var warnings: [String] {
        var warnings: [String] = []
        for run in runs {
            let generator = runs.count == 1 ? "The generator" : "The generator on \(run.machine)"
            if run.cpuShare >= 0.9, run.endedAt - run.startedAt >= 500_000 {
                warnings.append(
                    "\(generator) was the bottleneck: it used \(run.cpuShare.percentText) of its "
                        + "\(run.cores.counting("core")). Add --threads or machines.")
            } else if run.lateStarts * 100 > run.scheduled {
                warnings.append(
                    "\(generator) was a bottleneck: it started \(run.lateStarts.counting("request")) over "
                        + "\(Self.noticeableLag.timeText) late with a \(callerNoun) free. Give it a quieter machine.")
            }
        }
        let total = total
        let isGeneratorBound = !warnings.isEmpty
        if total.unsent > 0 || (isOpenLoop && phases.lag.percentile(99) > Self.noticeableLag) {
            let advice =
                rounds == nil
                ? "If the server can take more at once, raise -c or -m."
                : "A round keeps its user busy, pauses included. For more users, raise -c or -m."
            warnings.append(
                "The schedule was not kept: requests started up to \(phases.lag.max.timeText) late"
                    + (total.unsent > 0 ? ", and \(total.unsent.grouped) never did" : "")
                    + (isGeneratorBound ? "." : ". " + advice))
        }
        if total.localErrors > 0 {
            warnings.append(
                "\(total.localErrors.counting("request")) failed on the generator's side, for want of ports, files "
                    + "or a source address. Lower -c, raise ulimit -n, or check --sources.")
        }
        if runs.contains(where: { $0.streams > 1 }), total.connections.keys.contains(where: { $0.contains("1.") }) {
            warnings.append("-m has no effect on HTTP/1 connections: the extra requests waited for their turn.")
        }
        if runs.map(\.startedAt).max() ?? 0 > runs.map(\.endedAt).min() ?? 0 {
            warnings.append("The runs did not all overlap, and rates are over their whole span. Use --start-at.")
        }
        return warnings
    }
}

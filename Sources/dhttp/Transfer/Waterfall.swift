import DirectHTTP

/// When each phase of the last hop ended, counted from the start of the transfer.
struct Phases {
    var redirects = Duration.zero
    var resolve = Duration.zero
    var queue = Duration.zero
    var connect = Duration.zero
    var tls = Duration.zero
    var firstByte = Duration.zero
    var total = Duration.zero

    init(_ summary: TransferSummary) {
        guard let metrics = summary.metrics else { return }
        redirects = summary.head?.redirects.last?.metrics.totalTime ?? .zero
        resolve = redirects + metrics.resolveTime
        queue = resolve + metrics.queueTime
        connect = queue + metrics.connectTime
        tls = connect + metrics.tlsTime
        firstByte = tls + (metrics.firstByteTime ?? .zero)
        total = max(firstByte, metrics.totalTime)
    }
}

/// `--timings`
enum Waterfall {
    private static let width = 40.0

    static func show(_ summary: TransferSummary) {
        let phases = Phases(summary)
        let ends = [
            ("redirects", phases.redirects), ("resolve", phases.resolve), ("queue", phases.queue),
            ("connect", phases.connect),
            ("tls", phases.tls), ("first byte", phases.firstByte),
            (summary.head == nil ? "failing" : "body", phases.total),
        ]
        func column(_ time: Duration) -> Int { Int(time.seconds / max(1e-9, phases.total.seconds) * width) }
        var start = Duration.zero
        for (name, end) in ends where end > start {
            let bar =
                String(repeating: " ", count: column(start))
                + String(repeating: "█", count: max(1, column(end) - column(start)))
            Terminal.diagnose("\(name.padded(to: 10)) \((end - start).millisecondsText.rightAligned(to: 10))  \(bar)")
            start = end
        }
        Terminal.diagnose("\("total".padded(to: 10)) \(phases.total.millisecondsText.rightAligned(to: 10))")
    }
}

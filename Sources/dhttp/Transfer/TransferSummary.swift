import DirectHTTP

/// What is known of a transfer when it has ended, well or not.
struct TransferSummary: Sendable {
    struct Hop {
        let head: ResponseHead
        let metrics: RequestMetrics
    }

    var number = 0
    var url: DirectURL?
    var lastRequest: DirectRequest?
    /// Every response, those of redirects and challenges too.
    var hops: [Hop] = []
    var head: ResponseHead?
    var metrics: RequestMetrics?
    var outputPath: String?
    /// False with `-k`.
    var isVerified = true
    var error: DirectError?
    var failure: Failure?
}

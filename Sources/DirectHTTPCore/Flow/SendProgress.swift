/// How far the bytes of a connection have come. The kernel takes megabytes at once, so on a slow link only the
/// peer's acknowledgements show progress.
package struct SendProgress {
    package let written: Int
    package let acknowledged: Int

    package init(written: Int, acknowledged: Int) { (self.written, self.acknowledged) = (written, acknowledged) }

    package var isBacklogged: Bool { written - acknowledged > 16 << 10 }
}

/// Watches a peer take a connection's bytes up to `end`. What it takes beyond that is another stream's progress.
package struct ProgressCheck {
    package var end: Int
    private var acknowledged: Int

    package init(from acknowledged: Int = .max, to end: Int = .max) {
        (self.acknowledged, self.end) = (acknowledged, end)
    }

    package mutating func peerTookMore(_ progress: SendProgress) -> Bool {
        defer { acknowledged = progress.acknowledged }
        return acknowledged < min(progress.acknowledged, end)
    }
}

/// How far the bytes of a connection have come. The kernel takes megabytes at once, so on a slow link only the
/// peer's acknowledgements show progress.
package struct SendProgress {
    package let written: Int
    package let acknowledged: Int

    package init(written: Int, acknowledged: Int) {
        self.written = written
        self.acknowledged = acknowledged
    }

    /// Whether the peer has taken more since `earlier`, when it was still short of the byte at `offset`.
    package func advances(from earlier: SendProgress, towards offset: Int) -> Bool {
        acknowledged > earlier.acknowledged && earlier.acknowledged < offset
    }
}

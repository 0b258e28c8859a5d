import DirectHTTPCore

/// Decides how many bytes a socket gathers before it wakes the loop.
///
/// A fast peer would otherwise wake it for each record of a large body. The mark is never more than the peer still
/// has to send, so the end of a body is not delayed, and it lapses soon if the peer slows down. Without this,
/// a download of 1 MiB over HTTP/1.1 takes a fifth more CPU.
package enum LowWaterRule {
    /// Any byte wakes the loop.
    package static let none = 1
    package static let longestHold = Interval.milliseconds(5)

    private static let marks = 32 << 10...192 << 10
    /// A whole TLS record. Shorter reads mean a slow peer, and as much of what is to come may have been read already.
    private static let record = 16 << 10

    package static func mark(afterReading count: Int, bytesToCome: () -> Int) -> Int {
        guard count >= record else { return none }
        let unsent = bytesToCome() - record
        return unsent >= marks.lowerBound ? min(unsent, marks.upperBound) : none
    }
}

import DirectHTTPCore

/// All that is fixed about an exchange before it starts. A class, since copying it costs more than making it.
///
/// Unchecked: its call changes it only while no exchange of it is waiting for a connection or starting on one.
package final class ExchangePlan: @unchecked Sendable {
    @exclusivity(unchecked) package var head: OutgoingHead
    @exclusivity(unchecked) package var body: UploadSource?
    @exclusivity(unchecked) package var origin: Origin
    @exclusivity(unchecked) package var demand: Demand
    @exclusivity(unchecked) package var limits = ResponseLimits()
    @exclusivity(unchecked) package var deadline = Instant.never
    @exclusivity(unchecked) package var silenceTimeout = Interval.forever
    @exclusivity(unchecked) package var continueTimeout = Interval.zero
    @exclusivity(unchecked) package var requiresCloseNotify = true
    @exclusivity(unchecked) package var decodesContent = false
    /// Is told on the loop how much of the body has been sent.
    @exclusivity(unchecked) package var onUploadProgress: (@Sendable (Int) -> Void)?
    /// Ends as soon as there is a connection, having sent nothing.
    @exclusivity(unchecked) package var isPreconnect = false

    package init(head: OutgoingHead, body: UploadSource?, origin: Origin, demand: Demand) {
        self.head = head
        self.body = body
        self.origin = origin
        self.demand = demand
    }
}

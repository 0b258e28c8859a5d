/// What one resolver said of a name.
public struct ResolverReport: Sendable {
    /// The resolver's name.
    public let resolver: String
    /// Its answer, or why there is none that passes its step's checks.
    public let result: Result<ResolverAnswer, DirectError>
    /// How long it took.
    public let latency: Duration
    /// Its HTTPS records, if a port was given and it knows of such.
    public internal(set) var httpsRecords: Result<HTTPSAnswer, DirectError>?
    package let isConfidential: Bool
}

/// The request headers that identify nobody. Any other may be a credential, whatever its name: it stays with its
/// origin, separates cache entries and is hidden in descriptions.
package enum HarmlessHeaders {
    private static let names: Set = [
        "b3", "cache-control", "connection", "expect", "pragma", "priority", "range", "te", "traceparent", "tracestate",
        "transfer-encoding", "user-agent", "x-request-id", "accept", "if-match", "if-none-match", "if-modified-since",
        "if-unmodified-since", "if-range",
    ]
    private static let prefixes = ["accept-", "content-", "x-b3-"]

    package static func contains(_ name: String) -> Bool {
        let name = name.asciiLowercased
        return names.contains(name) || prefixes.contains(where: name.hasPrefix)
    }
}

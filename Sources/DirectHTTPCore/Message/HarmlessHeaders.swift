/// The request headers that identify nobody. Any other may be a credential, whatever its name: it stays with its
/// origin, separates cache entries and is hidden in descriptions.
package enum HarmlessHeaders {
    private static let names: Set = [
        "cache-control", "connection", "expect", "pragma", "priority", "range", "te", "transfer-encoding", "user-agent",
        "accept", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "if-range",
        "sec-websocket-version", "sec-websocket-extensions",
    ]
    private static let tracing: Set = ["b3", "traceparent", "tracestate", "x-request-id"]
    private static let prefixes = ["accept-", "content-"]

    package static func contains(_ name: String) -> Bool {
        let name = name.asciiLowercased
        return names.contains(name) || prefixes.contains(where: name.hasPrefix) || isTracing(name)
    }

    package static func isTracing(_ name: String) -> Bool {
        let name = name.asciiLowercased
        return tracing.contains(name) || name.hasPrefix("x-b3-")
    }
}

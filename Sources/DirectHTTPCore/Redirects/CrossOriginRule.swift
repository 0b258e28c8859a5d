/// Which of a caller's headers follow a request to another origin.
package struct CrossOriginRule: Sendable {
    private let forwarded: Set<String>
    /// Whether every header goes along, and the credentials too.
    package let trustsEveryOrigin: Bool

    package init(forwarding names: [String] = [], trustsEveryOrigin: Bool = false) {
        forwarded = Set(names.map(\.asciiLowercased))
        self.trustsEveryOrigin = trustsEveryOrigin
    }

    package func forwarding(_ name: String) -> CrossOriginRule {
        CrossOriginRule(forwarding: forwarded + [name], trustsEveryOrigin: trustsEveryOrigin)
    }

    /// `Host` names the origin, so it never crosses.
    package func allows(_ name: String) -> Bool {
        let name = name.asciiLowercased
        return name != "host" && (trustsEveryOrigin || forwarded.contains(name) || HarmlessHeaders.contains(name))
    }

    /// `headers` for `url`, less those that were meant for `source` and may not cross. The others are new, and were
    /// chosen for `url`.
    package func headers(
        _ headers: HeaderFields, for url: DirectURL, inheriting inherited: HeaderFields, from source: DirectURL
    ) -> HeaderFields {
        guard url.crossesOrigin(from: source) else { return headers }
        var kept = HeaderFields()
        for header in headers where allows(header.name) || !inherited.rawValues(header.name).contains(header.bytes[...])
        {
            kept.append(header.name, bytes: header.bytes)
        }
        return kept
    }
}

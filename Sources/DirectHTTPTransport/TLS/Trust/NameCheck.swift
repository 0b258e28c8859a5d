import CDirectOpenSSL
import DirectHTTPCore

/// Whether a certificate is for a name (RFC 9525). The peer's address plays no part.
enum NameCheck {
    static func check(
        _ leaf: Certificate, isFor host: Host, serverName: String?, exceptions: BaselineExceptions
    ) throws(DirectError) {
        guard !matches(leaf, host, allowsCommonName: exceptions.contains(.commonName)) else { return }
        let names = leaf.alternativeNames + leaf.uriNames
        let more = names.count > 10 ? " and \(names.count - 10) more" : ""
        let offered =
            names.isEmpty ? "has no alternative names" : "is for \(names.prefix(10).joined(separator: ", "))\(more)"
        throw DirectError(
            .certificateNameMismatch,
            "the certificate \(offered), \(names.isEmpty ? "so it is " : "")not for \(host.bareName)",
            advice: advice(leaf, host, serverName: serverName))
    }

    private static func matches(_ leaf: Certificate, _ host: Host, allowsCommonName: Bool) -> Bool {
        defer { ERR_clear_error() }
        if let bytes = host.address?.bytes { return X509_check_ip(leaf.pointer, bytes, bytes.count, 0) == 1 }
        // OpenSSL takes a leading dot to mean "any name below this one".
        guard !host.bareName.hasPrefix(".") else { return false }
        if matchesWildcardWithUnderscore(leaf, host.bareName) { return true }
        let flags = X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | (allowsCommonName ? 0 : X509_CHECK_FLAG_NEVER_CHECK_SUBJECT)
        return X509_check_host(leaf.pointer, host.bareName, host.bareName.utf8.count, UInt32(flags), nil) == 1
    }

    /// OpenSSL lets a wildcard stand only for letters, digits and hyphens. Buckets and preview hosts have underscores.
    private static func matchesWildcardWithUnderscore(_ leaf: Certificate, _ name: String) -> Bool {
        let labels = name.split(separator: ".", omittingEmptySubsequences: false)
        guard name.contains("_"), labels.count > 2,
            labels.allSatisfy({ !$0.isEmpty && $0.utf8.allSatisfy { $0.isLetter || $0.isDigit || $0.isOne(of: "-_") } })
        else { return false }
        return leaf.alternativeNames.contains { $0.asciiLowercased == "*" + name.dropFirst(labels[0].count) }
    }

    private static func advice(_ leaf: Certificate, _ host: Host, serverName: String?) -> String {
        if leaf.alternativeNames.isEmpty, !leaf.uriNames.isEmpty {
            return "It has only URI names, as SPIFFE's do. Check uriNames in a trust handler."
        }
        if host.address != nil, serverName == nil {
            return "An address in the URL sends no SNI, so this is probably the server's default certificate. "
                + "Keep the name in the URL and give the address separately."
        }
        if matches(leaf, host, allowsCommonName: true) {
            return
                "Only its common name matches. Reissue it with an alternative name, or allow .commonName for this name."
        }
        guard let serverName else { return "No SNI was sent, so this is probably the server's default certificate." }
        guard serverName == host.bareName else {
            return "The SNI sent was \(serverName), which differs from that name."
        }
        return
            "This looks like the server's default certificate: the address may be stale, hijacked, or not serve this name."
    }
}

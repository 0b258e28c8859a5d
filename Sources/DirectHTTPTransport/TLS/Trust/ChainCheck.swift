import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation

/// Path building and validation (RFC 5280), which OpenSSL does, and its failures in words.
struct ChainCheck {
    let anchors: TrustAnchors
    let lists: [RevocationList]
    let exceptions: BaselineExceptions

    /// Returns the chain from the leaf to an anchor. It holds none of the sent certificates that it does not need.
    func verify(_ sent: [Certificate], now: Date) throws(DirectError) -> [Certificate] {
        let store = try anchors.store
        let context = X509_STORE_CTX_new()
        defer {
            X509_STORE_CTX_free(context)
            ERR_clear_error()
            withExtendedLifetime((store, sent, lists)) {}
        }
        let crls = lists.flatMap(\.lists).map(\.pointer)
        let isValid = OpenSSL.withStack(of: sent.map(\.pointer)) { untrusted in
            OpenSSL.withStack(of: crls) { crlStack in
                guard context != nil, X509_STORE_CTX_init(context, store.pointer, sent[0].pointer, untrusted) == 1,
                    exceptions.contains(.otherKeyUsage) || X509_STORE_CTX_set_default(context, "ssl_server") == 1
                else { return false }
                // An anchor that is marked as distrusted for TLS stays so when key usage is not checked.
                X509_VERIFY_PARAM_set_trust(X509_STORE_CTX_get0_param(context), X509_TRUST_SSL_SERVER)
                X509_STORE_CTX_set_time(context, 0, Int(now.timeIntervalSince1970))
                if !crls.isEmpty { Self.checkRevocation(in: context, against: crlStack) }
                return X509_verify_cert(context) == 1
            }
        }
        guard context != nil else {
            throw DirectError(.localResourcesExhausted, "there is no memory to verify a chain")
        }
        let chain = OpenSSL.elements(of: X509_STORE_CTX_get0_chain(context)).map(Certificate.init(sharing:))
        guard isValid, !chain.isEmpty else {
            let depth = Int(X509_STORE_CTX_get_error_depth(context))
            let culprit = chain.indices.contains(depth) ? chain[depth] : sent[0]
            throw explain(X509_STORE_CTX_get_error(context), culprit: culprit, isLeaf: depth == 0, now: now)
        }
        // OpenSSL also takes the obsolete server-gated cryptography usages for serverAuth.
        let servesTLS = X509_get_extended_key_usage(chain[0].pointer) & UInt32(XKU_SSL_SERVER) != 0
        guard servesTLS || exceptions.contains(.otherKeyUsage) else {
            throw explain(X509_V_ERR_INVALID_PURPOSE, culprit: chain[0], isLeaf: true, now: now)
        }
        // When the leaf is itself the anchor, OpenSSL leaves above it what the server sent, which nobody vouches for.
        let verified = X509_STORE_CTX_get_num_untrusted(context) == 0 ? [chain[0]] : chain
        if let revoked = revokedAnchor(from: verified[verified.count - 1], in: context) {
            throw explain(X509_V_ERR_CERT_REVOKED, culprit: revoked, isLeaf: revoked === chain[0], now: now)
        }
        return verified
    }

    /// The chain ends at the first anchor, so OpenSSL sees nothing of what the anchors above it have revoked. The
    /// lists are the user's own, and one that names a certificate is believed without its signature.
    private func revokedAnchor(from first: Certificate, in context: OpaquePointer?) -> Certificate? {
        guard !lists.isEmpty else { return nil }
        let anchors = sequence(first: first) { anchor in
            var issuer: OpaquePointer?
            guard !anchor.isSelfIssued, X509_STORE_CTX_get1_issuer(&issuer, context, anchor.pointer) == 1 else {
                return nil
            }
            return issuer.map(Certificate.init(owning:))
        }
        // Cross-signed anchors can form a cycle.
        return anchors.prefix(16).first { anchor in lists.contains { $0.lists.contains { $0.revokes(anchor) } } }
    }

    private static func checkRevocation(in context: OpaquePointer?, against crls: OpaquePointer?) {
        X509_STORE_CTX_set0_crls(context, crls)
        X509_STORE_CTX_set_flags(context, UInt(X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL))
        X509_STORE_CTX_set_verify_cb(context) { isValid, context in
            // Only the leaf must be covered. A root's list of leaves, say, does not cover the root.
            let isUncovered = [X509_V_ERR_UNABLE_TO_GET_CRL, X509_V_ERR_DIFFERENT_CRL_SCOPE]
                .contains(X509_STORE_CTX_get_error(context))
            let depth = X509_STORE_CTX_get_error_depth(context)
            // OpenSSL checks the list that covers an anchor against the anchor's own key, and not its issuer's.
            let isAnchorsList =
                depth == OPENSSL_sk_num(X509_STORE_CTX_get0_chain(context)) - 1
                && [X509_V_ERR_CRL_SIGNATURE_FAILURE, X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER]
                    .contains(X509_STORE_CTX_get_error(context))
            return (isUncovered || isAnchorsList) && depth > 0 ? 1 : isValid
        }
    }

    private func explain(_ result: Int32, culprit: Certificate, isLeaf: Bool, now: Date) -> DirectError {
        let which = isLeaf ? "the server's certificate" : "the issuing certificate \(culprit.subject.quoted)"
        let detail = OpenSSL.text(X509_verify_cert_error_string(Int(result))) ?? "error \(result)"
        let clock = "If this machine's clock is right (\(now.utcText)), the server needs another certificate."
        switch result {
        case X509_V_ERR_CERT_HAS_EXPIRED:
            return DirectError(.certificateExpired, "\(which) expired at \(culprit.notAfter.utcText)", advice: clock)
        case X509_V_ERR_CERT_NOT_YET_VALID:
            return DirectError(
                .certificateNotYetValid, "\(which) is not valid before \(culprit.notBefore.utcText)", advice: clock)
        case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
            return DirectError(.certificateSelfSigned, "the server's certificate is self-signed", setting: .anchors)
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY where isLeaf && culprit.namesIssuerLocation:
            return DirectError(
                .certificateMissingIntermediate,
                "the server did not send the certificate of its issuer, \(culprit.issuer.quoted)",
                advice: "The server should send its full chain.", setting: .anchors)
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT,
            X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN, X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
            return unknownRoot(culprit, isLeaf: isLeaf)
        case X509_V_ERR_CERT_REVOKED:
            return DirectError(
                .certificateRevoked, "\(which) is on a revocation list", advice: "The server needs a new certificate.")
        case X509_V_ERR_UNABLE_TO_GET_CRL, X509_V_ERR_CRL_HAS_EXPIRED, X509_V_ERR_CRL_NOT_YET_VALID,
            X509_V_ERR_CRL_SIGNATURE_FAILURE, X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER, X509_V_ERR_KEYUSAGE_NO_CRL_SIGN,
            X509_V_ERR_DIFFERENT_CRL_SCOPE, X509_V_ERR_UNHANDLED_CRITICAL_CRL_EXTENSION:
            return DirectError(
                .revocationUnknown, "\(which) cannot be checked for revocation: \(detail)",
                advice: "Supply a current CRL from \(culprit.issuer.quoted).")
        case X509_V_ERR_INVALID_PURPOSE:
            return DirectError(
                .certificateInvalid, "the key usage of \(which) does not include serving TLS",
                advice: "It should be reissued with serverAuth.", setting: .otherKeyUsage)
        default:
            return DirectError(.certificateInvalid, "\(which) is not valid: \(detail)")
        }
    }

    private func unknownRoot(_ top: Certificate, isLeaf: Bool) -> DirectError {
        var advice = "The connection may be intercepted."
        if isLeaf { advice += " If that issuer is an intermediate, the server must send it." }
        if let problem = anchors.systemProblem { advice = "The system's roots are missing: \(problem)." }
        return DirectError(
            .certificateUnknownRoot, "the certificate chain ends at \(top.issuer.quoted), which is not trusted",
            advice: advice, setting: .anchors)
    }
}

extension DirectError {
    /// The setting that would help. The library names its Swift option, and the command its flag.
    package enum Setting: Sendable {
        case totalTimeout, attemptTimeout, headTimeout, connectTimeout, silenceTimeout, queueTimeout
        case maxHeadBytes, maxHeaderFields, maxInterimResponses, maxChunkLineBytes
        case maxBodyBytes, maxContentCodings, maxZstdWindowBytes
        case http2PingTimeout, maxWaitingRequests, answerTimeout, maxMessageBytes
        case maxRedirects, allowsDowngrade, replayableBody, decodesContent, requiresCloseNotify
        case addresses, allowsUnsafeFallback, allowsCleartextToken
        case anchors, identity, ech
        case weakKeys, weakSignatures, otherKeyUsage, oldTLSVersions, noForwardSecrecy, noSecureRenegotiation

        var advice: String {
            switch self {
            case .totalTimeout, .attemptTimeout, .headTimeout, .connectTimeout, .silenceTimeout, .queueTimeout,
                .maxHeadBytes,
                .maxHeaderFields, .maxInterimResponses, .maxChunkLineBytes, .maxContentCodings, .maxZstdWindowBytes:
                "If that is expected, raise options.\(self)."
            case .maxBodyBytes: "Raise options.maxBodyBytes, or stream the response."
            case .http2PingTimeout: "If that is expected, raise connections.http2PingTimeout."
            case .maxWaitingRequests:
                "Send fewer at once, or raise connections.maxWaitingRequests or connections.maxPerOrigin."
            case .answerTimeout, .maxMessageBytes: "If that is expected, raise the socket's \(self)."
            case .maxRedirects: "If that is no loop, raise the limit in options.redirects."
            case .allowsDowngrade: "To follow it all the same, allow downgrades in options.redirects."
            case .replayableBody: "Use bytes, a file or replayableStream."
            case .decodesContent: "To get the bytes as they came, set options.decodesContent to false."
            case .requiresCloseNotify: "To accept such bodies, set options.requiresCloseNotify to false."
            case .addresses: "Check the name, or give its addresses."
            case .allowsUnsafeFallback:
                Self.addresses.advice + " The system resolver is no fallback from DoH or for an unverified server, "
                    + "unless resolving.allowsUnsafeFallback is set."
            case .allowsCleartextToken: "Use https, or set allowsCleartextToken in the resolver's options."
            case .anchors: "If you trust the issuer, make its certificate a trust anchor."
            case .identity: "Set an identity for this name."
            case .ech: "To send the name in the clear, set its trust policy's ech to .off."
            case .weakKeys, .weakSignatures, .otherKeyUsage, .oldTLSVersions, .noForwardSecrecy, .noSecureRenegotiation:
                "To accept that, allow .\(self) for this name."
            }
        }
    }
}

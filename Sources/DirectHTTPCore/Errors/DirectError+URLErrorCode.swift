extension DirectError {
    /// The number that Foundation gives the same failure in `NSURLErrorDomain`.
    public var urlErrorCode: Int {
        switch code {
        case .cancelled, .clientShutDown: -999
        case .invalidURL, .invalidAddress: -1000
        case .timedOut: -1001
        case .unsupportedScheme: -1002
        case .nameNotResolved, .proxyNotResolved: -1003
        case .resolverFailed: -1006
        case .connectFailed, .proxyFailed, .addressRefused, .bindFailed, .localResourcesExhausted, .queueFull: -1004
        case .sendFailed, .receiveFailed, .emptyReply, .truncatedResponse, .http2ConnectionFailed, .http2StreamFailed,
            .http3ConnectionFailed, .http3StreamFailed:
            -1005
        case .tooManyRedirects: -1007
        case .redirectRefused: -1010
        case .unexpectedStatus: -1011
        case .fileFailed: -3003
        case .notInCache: -1008
        case .decodingFailed: -1015
        case .invalidResponse, .headTooLarge: -1017
        case .requestBodyFailed: -1021
        case .cleartextRefused: -1022
        case .bodyTooLarge: -1103
        case .handshakeFailed, .echFailed: -1200
        case .certificateExpired: -1201
        case .certificateSelfSigned, .certificateNameMismatch, .certificateWeak, .certificateInvalid,
            .certificateRevoked, .revocationUnknown, .stapleInvalid, .pinMismatch, .transparencyNotMet, .trustRejected,
            .noTrustPolicy:
            -1202
        case .certificateUnknownRoot, .certificateMissingIntermediate: -1203
        case .certificateNotYetValid: -1204
        case .clientCertificateRejected: -1205
        case .clientCertificateRequired: -1206
        default: -1
        }
    }
}

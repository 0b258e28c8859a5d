extension DirectError {
    /// The kind of a failure. Later releases may add more.
    public struct Code: Sendable, Hashable, CustomStringConvertible {
        /// The name of the code, such as `timedOut`.
        public let description: String

        private init(_ name: String) { description = name }

        // MARK: What the caller gave

        /// The URL cannot be parsed.
        public static let invalidURL = Code("invalidURL")
        /// The URL, or a redirect, is not http, https, ws or wss.
        public static let unsupportedScheme = Code("unsupportedScheme")
        /// The text is not an IP address, endpoint, network or socket path.
        public static let invalidAddress = Code("invalidAddress")
        /// The method or a header would break the message.
        public static let invalidRequest = Code("invalidRequest")
        /// A setting cannot be used. A client's settings are checked at its first request.
        public static let invalidConfiguration = Code("invalidConfiguration")
        /// A certificate, CRL, pin or log list that was given cannot be used.
        public static let invalidTrustInput = Code("invalidTrustInput")
        /// A client certificate or its key cannot be used.
        public static let invalidIdentity = Code("invalidIdentity")
        /// A cookie file, a cache folder or a download's file cannot be read or written.
        public static let fileFailed = Code("fileFailed")
        /// The request's body could not be read or sent again, or its length was not as stated.
        public static let requestBodyFailed = Code("requestBodyFailed")

        // MARK: The client

        /// The task was cancelled.
        public static let cancelled = Code("cancelled")
        /// A timeout expired. The error's advice names the option.
        public static let timedOut = Code("timedOut")
        /// The client has been shut down.
        public static let clientShutDown = Code("clientShutDown")
        /// More requests are waiting for a connection to this origin than `maxWaitingRequests` allows.
        public static let queueFull = Code("queueFull")
        /// This machine ran out of descriptors, ports or memory. The server is not at fault.
        public static let localResourcesExhausted = Code("localResourcesExhausted")

        // MARK: Reaching the server

        /// No usable address was found for the name.
        public static let nameNotResolved = Code("nameNotResolved")
        /// A resolver could not give an answer. Requests fail with `nameNotResolved` and keep this as the cause.
        public static let resolverFailed = Code("resolverFailed")
        /// The address filter refused every address.
        public static let addressRefused = Code("addressRefused")
        /// No address accepted a connection.
        public static let connectFailed = Code("connectFailed")
        /// The source address or interface cannot be used.
        public static let bindFailed = Code("bindFailed")
        /// No address was found for the proxy.
        public static let proxyNotResolved = Code("proxyNotResolved")
        /// The proxy refused the tunnel or the credentials, or broke its protocol.
        public static let proxyFailed = Code("proxyFailed")
        /// The TLS handshake failed for a reason other than the certificate.
        public static let handshakeFailed = Code("handshakeFailed")
        /// The name could not be hidden with ECH, and so was not sent.
        public static let echFailed = Code("echFailed")

        // MARK: Trust

        /// A certificate of the chain has expired.
        public static let certificateExpired = Code("certificateExpired")
        /// A certificate of the chain is not valid yet.
        public static let certificateNotYetValid = Code("certificateNotYetValid")
        /// The chain does not lead to a trusted root.
        public static let certificateUnknownRoot = Code("certificateUnknownRoot")
        /// The certificate signs itself and is not an anchor.
        public static let certificateSelfSigned = Code("certificateSelfSigned")
        /// The server did not send the certificate that issued its own.
        public static let certificateMissingIntermediate = Code("certificateMissingIntermediate")
        /// The certificate is for other names.
        public static let certificateNameMismatch = Code("certificateNameMismatch")
        /// A key or a signature in the chain is too weak.
        public static let certificateWeak = Code("certificateWeak")
        /// The chain is unsound in another way: a bad signature, the wrong usage, a broken constraint.
        public static let certificateInvalid = Code("certificateInvalid")
        /// A staple or a CRL says that a certificate is revoked.
        public static let certificateRevoked = Code("certificateRevoked")
        /// CRLs were given, and no current one covers the certificate.
        public static let revocationUnknown = Code("revocationUnknown")
        /// The stapled OCSP response is missing, stale, wrongly signed or about another certificate.
        public static let stapleInvalid = Code("stapleInvalid")
        /// No certificate of the verified chain matches a pin.
        public static let pinMismatch = Code("pinMismatch")
        /// The certificate lacks enough valid SCTs.
        public static let transparencyNotMet = Code("transparencyNotMet")
        /// The trust handler refused the server.
        public static let trustRejected = Code("trustRejected")
        /// Every name needs a policy of its own, and this one has none.
        public static let noTrustPolicy = Code("noTrustPolicy")
        /// The URL is http, and cleartext is refused.
        public static let cleartextRefused = Code("cleartextRefused")
        /// The server wants a client certificate, and none is set for its name.
        public static let clientCertificateRequired = Code("clientCertificateRequired")
        /// The server refused the client certificate.
        public static let clientCertificateRejected = Code("clientCertificateRejected")

        // MARK: The exchange

        /// The connection broke while the request was being sent.
        public static let sendFailed = Code("sendFailed")
        /// The connection broke while the response was awaited.
        public static let receiveFailed = Code("receiveFailed")
        /// The server closed the connection without answering.
        public static let emptyReply = Code("emptyReply")
        /// The response is not valid HTTP, has ambiguous framing, or exceeds the limit on interim responses or
        /// chunk-size lines.
        public static let invalidResponse = Code("invalidResponse")
        /// The response's head or trailers passed a limit.
        public static let headTooLarge = Code("headTooLarge")
        /// The response stopped before its end.
        public static let truncatedResponse = Code("truncatedResponse")
        /// The HTTP/2 connection ended in an error.
        public static let http2ConnectionFailed = Code("http2ConnectionFailed")
        /// The HTTP/2 stream was reset or refused, or its response was malformed.
        public static let http2StreamFailed = Code("http2StreamFailed")
        /// The HTTP/3 connection ended in an error.
        public static let http3ConnectionFailed = Code("http3ConnectionFailed")
        /// The HTTP/3 stream was reset or refused, or its response was malformed.
        public static let http3StreamFailed = Code("http3StreamFailed")
        /// The server broke the WebSocket protocol, in its handshake or afterwards.
        public static let webSocketFailed = Code("webSocketFailed")
        /// A WebSocket was used after it had been closed.
        public static let webSocketClosed = Code("webSocketClosed")
        /// The body's content coding is corrupt, cut short or unknown, or the body is not the JSON asked for.
        public static let decodingFailed = Code("decodingFailed")
        /// The body is larger than may be collected, or a line, an event or a message is too long.
        public static let bodyTooLarge = Code("bodyTooLarge")
        /// A streamed body was read after it was closed, or by a second reader.
        public static let bodyUnavailable = Code("bodyUnavailable")
        /// `validated()`, `download` or `openWebSocket` refused the response's status.
        public static let unexpectedStatus = Code("unexpectedStatus")
        /// The cache mode is `.cacheOnly`, and the cache has no response.
        public static let notInCache = Code("notInCache")
        /// There were more redirects than the policy allows.
        public static let tooManyRedirects = Code("tooManyRedirects")
        /// A redirect could not be followed safely.
        public static let redirectRefused = Code("redirectRefused")
    }
}

#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore

    /// Puts the end of a QUIC connection into words that name its cause.
    enum QUICFailure {
        static var statelessReset: DirectError {
            DirectError(
                .receiveFailed, "the server no longer knows this QUIC connection (stateless reset)",
                advice: "It has restarted, or a load balancer has sent the packets to another. Send the request again.")
        }

        /// For an error of ngtcp2's.
        static func explain(_ result: Int32, as code: DirectError.Code) -> DirectError {
            switch result {
            case NGTCP2_ERR_IDLE_CLOSE:
                DirectError(.receiveFailed, "the QUIC connection was silent for longer than the server allows")
            case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
                DirectError(
                    code, "the server does not speak QUIC version 1", advice: "Allow HTTP/2 or HTTP/1.1 as well.")
            default:
                DirectError(code, "the QUIC connection failed (\(String(cString: ngtcp2_strerror(result))))")
            }
        }

        /// For the server's CONNECTION_CLOSE. Nil if it names no error.
        static func explain(_ reason: ngtcp2_ccerr, as code: DirectError.Code, tls: TLSSession) -> DirectError? {
            let isHTTP3 = reason.type == NGTCP2_CCERR_TYPE_APPLICATION
            guard reason.error_code != 0, !isHTTP3 || reason.error_code != HTTP3ErrorCode.none.rawValue else {
                return nil
            }
            guard isHTTP3 || reason.error_code >> 8 != 1 else {
                ERR_clear_error()
                direct_raise_alert(Int32(reason.error_code & 0xFF))
                return tls.failure(code)
            }
            let name =
                isHTTP3 ? HTTP3ErrorCode(rawValue: reason.error_code).description : "QUIC error \(reason.error_code)"
            return DirectError(code, "the server ended the connection with \(name)")
        }
    }
#endif

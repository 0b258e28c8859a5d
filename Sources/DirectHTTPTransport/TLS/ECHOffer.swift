import CDirectOpenSSL
import DirectHTTPCore

/// What one handshake does about Encrypted Client Hello.
enum ECHOffer: Hashable {
    case none, grease
    case config(ECHConfig)
    /// What the verified holder of the public name said when it rejected a config. Nil turns ECH off.
    case replacement(ECHConfig?)

    /// Throws if the name must be hidden and cannot be.
    init(for origin: Origin, hints: ServiceHints?) throws(DirectError) {
        let policy = origin.trust.policy.echInForce
        if origin.isSecure, policy.usesConfigs, let config = policy.config ?? hints?.ech {
            self = .config(config)
            return
        }
        guard policy.mode != .required || !origin.isSecure else { throw .noECHConfig }
        self = policy.mode == .grease || policy.mode == .preferred ? .grease : .none
    }

    var config: ECHConfig? {
        switch self {
        case .config(let config), .replacement(let config?): config
        case .none, .grease, .replacement(nil): nil
        }
    }

    /// Of a handshake that has succeeded.
    var outcome: ECHOutcome {
        switch self {
        case .none: .notOffered
        case .grease: .greased
        case .config: .accepted
        case .replacement(let config): config == nil ? .turnedOffByServer : .acceptedAfterRetry
        }
    }

    /// What to try after a rejection that came with `retryConfigs`, from a server that has proved to hold the public
    /// name (RFC 9849, section 6.1.6).
    func successor(given retryConfigs: [UInt8], under policy: ECHPolicy) throws(DirectError) -> ECHOffer {
        guard case .config = self else {
            throw DirectError(.echFailed, "the server rejected the ECH config that it had just given")
        }
        if retryConfigs.isEmpty {
            guard policy.mode == .required else { return .replacement(nil) }
            throw DirectError(.echFailed, "ECH is required, and the server has turned it off")
        }
        guard let config = try ECHConfig.firstUsable(in: retryConfigs) else {
            throw DirectError(.echFailed, "the server rejected ECH, and none of its new configs can be used")
        }
        return .replacement(config)
    }

    /// Throws for a config that OpenSSL does not take, since going on would send the name.
    func apply(to ssl: OpaquePointer) throws(DirectError) {
        #if ECH
            if self == .grease { SSL_set_options(ssl, direct_SSL_OP_ECH_GREASE) }
            guard let config, SSL_set1_ech_config_list(ssl, config.list, config.list.count) != 1 else { return }
            throw DirectError(.echFailed, "the ECH config cannot be used: \(OpenSSL.takeError().text)")
        #else
            guard self == .none else { throw DirectError(.echFailed, "this build has no ECH") }
        #endif
    }

    /// Whether a config was offered, and the server has not shown that it could read the hidden hello.
    func isUnaccepted(on ssl: OpaquePointer) -> Bool {
        guard config != nil else { return false }
        #if ECH
            var inner: UnsafeMutablePointer<CChar>?
            var outer: UnsafeMutablePointer<CChar>?
            defer { for name in [inner, outer] { direct_OPENSSL_free(name) } }
            return SSL_ech_get1_status(ssl, &inner, &outer) != SSL_ECH_STATUS_SUCCESS
        #else
            return true
        #endif
    }
}

/// Carried by the error with which a connector asks its race to start the route again.
struct ECHRetry: Error {
    let offer: ECHOffer
}

extension DirectError {
    package static var noECHConfig: DirectError {
        DirectError(
            .echFailed, "ECH is required, and there is no config for the name",
            advice: "Use a resolver that has HTTPS records, such as DoH, or give the configs.", phase: .resolve)
    }
}

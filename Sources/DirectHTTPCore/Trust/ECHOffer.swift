/// What one handshake does about Encrypted Client Hello.
package enum ECHOffer: Sendable, Hashable {
    case none, grease
    case config(ECHConfig)
    /// What the verified holder of the public name said when it rejected a config. Nil turns ECH off.
    case replacement(ECHConfig?)

    /// Throws if the name must be hidden and cannot be.
    package init(config: ECHConfig?, under policy: ECHPolicy) throws(DirectError) {
        if policy.usesConfigs, let config = policy.config ?? config {
            self = .config(config)
            return
        }
        guard policy.mode != .required else { throw .noECHConfig }
        self = policy.mode == .grease || policy.mode == .preferred ? .grease : .none
    }

    package var config: ECHConfig? {
        switch self {
        case .config(let config), .replacement(let config?): config
        case .none, .grease, .replacement(nil): nil
        }
    }

    /// Of a handshake that has succeeded.
    package var outcome: ECHOutcome {
        switch self {
        case .none: .notOffered
        case .grease: .greased
        case .config: .accepted
        case .replacement(let config): config == nil ? .turnedOffByServer : .acceptedAfterRetry
        }
    }

    /// What to try after a rejection that came with `retryConfigs`, from a server that has proved to hold the public
    /// name (RFC 9849, section 6.1.6).
    package func successor(given retryConfigs: [UInt8], under policy: ECHPolicy) throws(DirectError) -> ECHOffer {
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

    /// Servers that do not have the config fail in many ways, most of which say nothing of ECH.
    package func explaining(_ error: DirectError) -> DirectError {
        guard let config, error.code == .handshakeFailed || error.code == .echFailed else { return error }
        var error = error
        if error.code == .handshakeFailed { error.reason += ", after an ECH hello for \(config.publicName.text)" }
        (error.generalAdvice, error.setting) = ("This address may not serve the name's ECH config.", .ech)
        return error
    }
}

extension DirectError {
    package static var noECHConfig: DirectError {
        DirectError(
            .echFailed, "ECH is required, and there is no config for the name",
            advice: "Use a resolver that has HTTPS records, such as DoH, or give the configs.", phase: .resolve)
    }
}

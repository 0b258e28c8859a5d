import DirectHTTPFoundation

/// Whether the server's name is hidden with Encrypted Client Hello (RFC 9849). All but `.automatic` and `.off` need the
/// trait `ECH`, and are an error without it.
///
///     policy.ech = .required
public struct ECHPolicy: Sendable, Hashable {
    package enum Mode: Sendable, Comparable {
        case off, grease, automatic, preferred, required
    }

    package private(set) var mode: Mode
    /// The caller's, in place of those of HTTPS records.
    package private(set) var config: ECHConfig?

    /// Whether this build has the trait.
    public static var isAvailable: Bool {
        #if ECH
            true
        #else
            false
        #endif
    }

    /// Uses a config that comes with a name's addresses. The default.
    public static let automatic = ECHPolicy(mode: .automatic)
    /// Waits for the HTTPS record even if addresses are given or plain DNS is slow, and sends GREASE if there is no config.
    public static let preferred = ECHPolicy(mode: .preferred)
    /// Waits for the HTTPS record, and fails rather than send the name in the clear.
    public static let required = ECHPolicy(mode: .required)
    /// Sends the name, and an extension that only looks like ECH.
    public static let grease = ECHPolicy(mode: .grease)
    /// Sends the name.
    public static let off = ECHPolicy(mode: .off)

    /// Requires ECH with an ECHConfigList of your own, in base 64. No record is asked for it.
    public static func required(configs: String) throws(DirectError) -> ECHPolicy {
        guard let list = Data(base64Encoded: configs.filter { !$0.isWhitespace }),
            let config = try? ECHConfig.firstUsable(in: Array(list))
        else {
            throw DirectError(
                .invalidConfiguration, "the ECH configs are not base 64 of a list with a config that can be used")
        }
        return ECHPolicy(mode: .required, config: config)
    }

    package var usesConfigs: Bool { Self.isAvailable && mode >= .automatic }
    /// Whether an HTTPS record has to be waited for, whoever is asked.
    package var needsRecord: Bool { mode >= .preferred && config == nil }

    package func with(_ config: ECHConfig) -> ECHPolicy { ECHPolicy(mode: mode, config: config) }

    /// Nil if it asks no more than the default does.
    package var forOtherNames: ECHPolicy? { mode >= .preferred ? ECHPolicy(mode: mode) : nil }

    /// The stricter mode, with this one's config if it has any.
    package func combined(with other: ECHPolicy) -> ECHPolicy {
        ECHPolicy(mode: max(mode, other.mode), config: config ?? other.config)
    }

    package func check() throws(DirectError) {
        guard !Self.isAvailable, mode != .automatic, mode != .off else { return }
        throw DirectError(
            .invalidConfiguration, "ECH was asked for, and this build has none",
            advice: "Build with the trait ECH, which needs OpenSSL 4, as make build-full does.")
    }
}

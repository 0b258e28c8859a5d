/// Departures from the baseline. They can be granted only by name.
public struct BaselineExceptions: OptionSet, Sendable, Hashable {
    /// One bit for each exception.
    public let rawValue: UInt32

    /// The exceptions whose bits are set.
    public init(rawValue: UInt32) { self.rawValue = rawValue }

    /// TLS 1.0 and 1.1, and the SHA-1 handshake signatures that they need.
    public static let oldTLSVersions = BaselineExceptions(rawValue: 1)
    /// RSA key exchange.
    public static let noForwardSecrecy = BaselineExceptions(rawValue: 2)
    /// RSA keys from 1024 bits and EC keys from 192.
    public static let weakKeys = BaselineExceptions(rawValue: 4)
    /// Certificates signed with SHA-1 or SHA-224.
    public static let weakSignatures = BaselineExceptions(rawValue: 8)
    /// The name in the subject's common name, if the certificate has no DNS alternative name.
    public static let commonName = BaselineExceptions(rawValue: 16)
    /// A certificate whose key usage does not include serving TLS.
    public static let otherKeyUsage = BaselineExceptions(rawValue: 32)
    /// http URLs, although cleartext is refused for other names.
    public static let cleartext = BaselineExceptions(rawValue: 64)
    /// TLS 1.2 with a server that lacks secure renegotiation (RFC 5746). Renegotiation itself stays refused.
    public static let noSecureRenegotiation = BaselineExceptions(rawValue: 128)
}

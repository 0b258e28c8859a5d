import DirectHTTPCore
import DirectHTTPFoundation

// Apple's Foundation has a `Host` too.
import struct DirectHTTPCore.Host

/// The SHA-256 of a public key, or of a whole certificate.
public struct Pin: Sendable, Hashable {
    private let hash: [UInt8]
    private let isOfWholeCertificate: Bool

    /// A key's pin: the base 64 SHA-256 of its SubjectPublicKeyInfo, with or without `sha256//` or `sha256/` in front.
    public init(_ text: String) throws(DirectError) {
        let text = text.trimmed
        let digits = text.asciiLowercased.hasPrefix("sha256/") ? text.dropFirst(7) : text[...]
        // Base 64 can itself start with a slash, so the length tells whether a second one belongs to the prefix.
        let candidates = digits.hasPrefix("/") ? [digits, digits.dropFirst()] : [digits]
        let padding = digits.hasSuffix("=") ? "" : "="
        guard let hash = candidates.compactMap({ Data(base64Encoded: $0 + padding) }).first(where: { $0.count == 32 })
        else {
            throw DirectError(.invalidTrustInput, "the pin \(text.quoted) is not \"sha256//\" and 32 bytes in base 64")
        }
        self.init(hash: Array(hash), isOfWholeCertificate: false)
    }

    /// The pin of the public key, or of the first certificate's key, in a PEM or DER file.
    public init(publicKeyFile path: String) throws(DirectError) {
        let hashes = try TrustInput(file: path).objects(
            "public key or certificate", labels: ["PUBLIC KEY", "CERTIFICATE"]
        ) { der, _ -> [UInt8]? in
            if let certificate = Certificate(decoding: &der) { return certificate.publicKeyHash }
            return Key(decodingPublicKey: &der).map { Digest.sha256.hash($0.subjectPublicKeyInfo) }
        }
        self.init(hash: hashes[0], isOfWholeCertificate: false)
    }

    /// The pin of the first certificate in a PEM or DER file. Unlike a key's pin, it does not survive a renewal.
    public init(certificateFile path: String) throws(DirectError) { try self.init(certificate: TrustInput(file: path)) }

    /// The pin of a whole certificate in PEM or DER.
    public init(certificate bytes: [UInt8]) throws(DirectError) { try self.init(certificate: TrustInput(bytes: bytes)) }

    private init(certificate input: TrustInput) throws(DirectError) {
        // Not from a PKCS#7 bundle, whose first certificate is any of them.
        let certificates = try input.objects("certificate", labels: TrustInput.certificateLabels) { der, _ in
            Certificate(decoding: &der)
        }
        self.init(hash: Digest.sha256.hash(certificates[0].der), isOfWholeCertificate: true)
    }

    private init(hash: [UInt8], isOfWholeCertificate: Bool) {
        self.hash = hash
        self.isOfWholeCertificate = isOfWholeCertificate
    }

    fileprivate var fingerprint: String { String(hex: hash) }

    fileprivate func matches(_ certificate: Certificate) -> Bool {
        hash == (isOfWholeCertificate ? Digest.sha256.hash(certificate.der) : certificate.publicKeyHash)
    }
}

/// Pins of which one must match a certificate of the verified chain. Include a backup for the next key.
///
///     policy.pins = [try PinSet([Pin(publicKeyFile: "current.pem"), Pin(publicKeyFile: "backup.pem")])]
public struct PinSet: Sendable, Hashable {
    private final class Reporter: Sendable, Hashable {
        let report: @Sendable (DirectError) -> Void

        init(_ report: @escaping @Sendable (DirectError) -> Void) { self.report = report }

        static func == (left: Reporter, right: Reporter) -> Bool { left === right }
        func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
    }

    private let pins: [Pin]
    private let expires: Date?
    private var reporter: Reporter?

    /// From `expires` on, the set is no longer enforced, so that a program nobody updates keeps working.
    public init(_ pins: [Pin], expires: Date? = nil) throws(DirectError) {
        guard !pins.isEmpty else { throw DirectError(.invalidTrustInput, "a set of pins is empty") }
        self.pins = pins
        self.expires = expires
    }

    /// A copy that reports a mismatch instead of failing. `report` runs in a task of its own.
    public func reportOnly(_ report: @escaping @Sendable (DirectError) -> Void) -> PinSet {
        var set = self
        set.reporter = Reporter(report)
        return set
    }

    /// Empty for a set that only reports.
    var fingerprint: String { reporter == nil ? pins.map(\.fingerprint).sorted().joined(separator: "|") : "" }

    var expiryFingerprint: String { expires.map { "\($0.timeIntervalSince1970)" } ?? "" }

    func check(_ chain: [Certificate], name: Host, now: Date) throws(DirectError) {
        guard now < expires ?? .distantFuture, !pins.contains(where: { chain.contains(where: $0.matches) }) else {
            return
        }
        let facts = chain.map(\.facts)
        let seen = facts.map { "\($0.publicKeyPin) (\($0.subject))" }.joined(separator: ", ")
        var error = DirectError(
            .pinMismatch, "no pin matches the certificate chain, whose keys are \(seen)",
            advice:
                "If the server has changed its key, update the pins. Otherwise the connection is being intercepted.",
            phase: .tls)
        guard let reporter else { throw error }
        error.name = name.bareName
        error.certificates = facts
        Task.detached { [error] in reporter.report(error) }
    }
}

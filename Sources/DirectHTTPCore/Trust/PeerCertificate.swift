import DirectHTTPFoundation

/// The facts of an X.509 certificate. Its texts come from the peer, with control characters escaped.
public struct PeerCertificate: Sendable, Hashable {
    /// The certificate itself, in DER.
    public package(set) var der: [UInt8] = []
    /// The subject's distinguished name, such as `CN=a.example,O=Example`.
    public package(set) var subject = ""
    /// The subject of the certificate that signed this one.
    public package(set) var issuer = ""
    /// The DNS names and IP addresses among the subject alternative names.
    public package(set) var names: [String] = []
    /// The URIs among the subject alternative names, such as a SPIFFE ID.
    public package(set) var uriNames: [String] = []
    /// The serial number in hex.
    public package(set) var serialNumber = ""
    /// The start of the certificate's validity.
    public package(set) var notBefore = Date.distantPast
    /// The end of the certificate's validity.
    public package(set) var notAfter = Date.distantPast
    /// The key's kind and size, such as `RSA 2048`.
    public package(set) var keyDescription = ""
    /// The algorithm that the issuer signed with, such as `ecdsa-with-SHA256`.
    public package(set) var signatureAlgorithm = ""
    /// The pin of the certificate's public key, as `sha256//` and base 64.
    public package(set) var publicKeyPin = ""
    /// The SHA-256 of the whole certificate, in hex.
    public package(set) var fingerprint = ""

    package init() {}
}

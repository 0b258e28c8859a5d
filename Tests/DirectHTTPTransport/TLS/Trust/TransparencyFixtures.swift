import CDirectOpenSSL
import DirectHTTP
import Foundation

/// A certificate transparency log that signs whatever it is given (RFC 6962, section 3.2).
struct TestLog: Sendable {
    enum Delivery: CaseIterable, Sendable {
        case embedded, tlsExtension, stapled
    }

    let name: String
    var owner: String
    var state = "usable"
    /// In seconds from now, as is `signsAt`.
    var stateSince: TimeInterval = -86_400
    var signsAt: TimeInterval = -600
    var isTiled = false
    /// Further members of its entry in the list.
    var extraJSON = ""
    /// Signs in the log's place.
    var forger: TestCertificate?
    private let keys = TestCertificate(authority: "Log")

    init(_ name: String, owner: String? = nil, _ change: (inout TestLog) -> Void = { _ in }) {
        self.name = name
        self.owner = owner ?? "Operator of \(name)"
        change(&self)
    }

    private var id: [UInt8] { Digest.sha256.hash(keys.publicKeyDER) }
    private var keyText: String { Data(keys.publicKeyDER).base64EncodedString() }

    static func time(_ offset: TimeInterval) -> String { (Date() + offset).formatted(.iso8601) }

    static func listJSON(_ logs: [TestLog]) -> String {
        let operators = Dictionary(grouping: logs, by: \.owner).map { owner, logs in
            let plain = logs.filter { !$0.isTiled }.map(\.json).joined(separator: ",")
            let tiled = logs.filter(\.isTiled).map(\.json).joined(separator: ",")
            return #"{"name": "\#(owner)", "email": [], "logs": [\#(plain)], "tiled_logs": [\#(tiled)]}"#
        }
        return #"{"version": "1.0", "operators": [\#(operators.joined(separator: ",\n"))]}"#
    }

    private var json: String {
        """
        {"description": "\(name)", "log_id": "\(Data(id).base64EncodedString())", "key": "\(keyText)", "mmd": 86400,
         \(extraJSON) "state": {"\(state)": {"timestamp": "\(Self.time(stateSince))"}}}
        """
    }

    /// For `openssl s_client -ctlogfile`.
    static func opensslList(_ logs: [TestLog]) -> String {
        "enabled_logs = \(logs.map(\.name).joined(separator: ","))\n"
            + logs.map { "[\($0.name)]\ndescription = \($0.name)\nkey = \($0.keyText)\n" }.joined()
    }

    /// A server for `a.example.test` with an SCT from each log.
    static func server(vouchedBy logs: [TestLog], _ delivery: Delivery) -> ServerTLS {
        let issuer = TestCertificate.issuingAuthority
        guard delivery != .embedded else {
            return ServerTLS(
                certificate: TestCertificate(names: ["a.example.test"], issuer: issuer) { x509 in
                    // Signing fills in the algorithm, which is part of what the log sees.
                    X509_sign(x509, issuer.key, EVP_sha256())
                    var buffer: UnsafeMutablePointer<UInt8>?
                    let count = i2d_re_X509_tbs(x509, &buffer)
                    defer { direct_OPENSSL_free(buffer) }
                    let body = Array(UnsafeBufferPointer(start: buffer, count: Int(count)))
                    let entry = [0, 1] + Digest.sha256.hash(issuer.publicKeyDER) + sized(body, width: 3)
                    withExtension("1.3.6.1.4.1.11129.2.4.2", holding: list(logs, entry)) { X509_add_ext(x509, $0, -1) }
                })
        }
        let tls = ServerTLS(certificate: .chainedServer)
        let timestamps = list(logs, [0, 0] + sized(tls.certificate.der, width: 3))
        guard delivery == .tlsExtension else {
            return tls.stapling(TestStaple(subject: tls.certificate, timestamps: timestamps).der)
        }
        let messages = SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_2_SERVER_HELLO | SSL_EXT_TLS1_3_CERTIFICATE
        let info = number(Int(messages), width: 4) + number(18, width: 2) + sized(timestamps)
        return tls.configured { precondition(SSL_CTX_use_serverinfo_ex($0, 2, info, info.count) == 1) }
    }

    /// Lends an extension whose value is `list` in an OCTET STRING.
    static func withExtension(_ oid: String, holding list: [UInt8], _ add: (OpaquePointer?) -> Int32) {
        let made = X509V3_EXT_nconf(nil, nil, oid, "ASN1:FORMAT:HEX,OCTETSTRING:" + String(hex: list))
        precondition(made != nil && add(made) == 1)
        X509_EXTENSION_free(made)
    }

    private static func list(_ logs: [TestLog], _ entry: [UInt8]) -> [UInt8] {
        sized(logs.flatMap { sized($0.timestamp(for: entry)) })
    }

    private func timestamp(for entry: [UInt8]) -> [UInt8] {
        let time = Self.number(Int((Date() + signsAt).timeIntervalSince1970 * 1000), width: 8)
        // A tiled log puts the entry's index into an extension.
        let extensions = Self.sized(isTiled ? [0, 0, 5, 0, 0, 0, 0, 7] : [])
        let message = Array([[0, 0], time, entry, extensions].joined())
        var (signature, count) = ([UInt8](repeating: 0, count: 128), 128)
        let context = EVP_MD_CTX_new()
        defer { EVP_MD_CTX_free(context) }
        EVP_DigestSignInit(context, nil, EVP_sha256(), nil, (forger ?? keys).key)
        precondition(EVP_DigestSign(context, &signature, &count, message, message.count) == 1)
        let sha256WithECDSA: [UInt8] = [4, 3]
        return Array([[0], id, time, extensions, sha256WithECDSA, Self.sized(Array(signature[..<count]))].joined())
    }

    private static func number(_ value: Int, width: Int) -> [UInt8] {
        withUnsafeBytes(of: value.bigEndian) { Array($0.suffix(width)) }
    }

    private static func sized(_ bytes: [UInt8], width: Int = 2) -> [UInt8] { number(bytes.count, width: width) + bytes }
}

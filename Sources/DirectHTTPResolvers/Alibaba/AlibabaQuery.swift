/// An account's requests: their paths, parameters, encryption and signatures. The time is passed in.
package struct AlibabaQuery: Sendable {
    package typealias Target = (path: String, parameters: [(String, String)])

    private static let validity = 600

    let isV1: Bool
    let encryption: (cipher: BlockCipher, key: Secret)?
    private let account: String
    private let secret: Secret?
    private let clientAddress: IPAddress?

    package init(account: String, secret: String?, api: AlibabaResolver.API, clientAddress: IPAddress? = nil)
        throws(DirectError)
    {
        // It becomes part of a path. It is not quoted, in case it was swapped with the secret.
        guard !account.isEmpty, account.utf8.allSatisfy(DomainName.isAllowed) else {
            throw DirectError(.invalidConfiguration, "Alibaba's account id must be letters and digits")
        }
        if let secret, secret.isEmpty || (!api.isV1 && secret.utf8.decodedHex == nil) {
            throw DirectError(
                .invalidConfiguration, "Alibaba's secret must not be empty, and for v2 must be hex digits")
        }
        if let (cipher, hexKey) = api.encryption {
            guard let key = hexKey.bytes.decodedHex, key.count == cipher.keyLength else {
                throw DirectError(.invalidConfiguration, "Alibaba's encryption key must be 32 hex digits")
            }
            encryption = (cipher, Secret(key))
        } else {
            encryption = nil
        }
        self.account = account
        self.secret = secret.map { Secret($0.utf8) }
        isV1 = api.isV1
        self.clientAddress = clientAddress
    }

    var identity: [String] { [account, clientAddress?.description ?? ""] }

    /// `now` is in Unix seconds, by the service's clock.
    package func lookUp(_ names: [DomainName], now: Int) throws(DirectError) -> Target {
        let list = names.map(\.text).joined(separator: ",")
        let expiry = now + Self.validity
        guard isV1 else { return try v2(list, expiry: expiry) }
        let path = "/\(account)/\(secret == nil ? "" : "sign_")\(names.count == 1 ? "d" : "resolve")"
        let address = clientAddress.map { [("ip", $0.description)] } ?? []
        return (path, [("host", list), ("query", "4,6")] + address + v1Signature(of: list, time: expiry))
    }

    package func schedule(region: String, nonce: String, now: Int) -> Target {
        // The service's two manuals allow 30 to 300 seconds ahead, and 150 either way.
        let signature = v1Signature(of: nonce, time: now + 90)
        return ("/\(account)/ss", [("region", region)] + (signature.isEmpty ? [] : [("n", nonce)] + signature))
    }

    package func v2Signature(of parameters: [(String, String)]) -> String? {
        let text = parameters.sorted { $0.0 < $1.0 }.map { "\($0)=\($1)" }.joined(separator: "&")
        return secret?.bytes.decodedHex.map { String(hex: Digest.sha256.authenticate(text.utf8, key: $0)) }
    }

    private func v1Signature(of subject: String, time: Int) -> [(String, String)] {
        guard let secret else { return [] }
        return [("t", "\(time)"), ("s", String(hex: Digest.md5.hash("\(subject)-\(secret.text)-\(time)".utf8)))]
    }

    private func v2(_ list: String, expiry: Int) throws(DirectError) -> Target {
        var parameters = [("dn", list), ("q", "4,6")] + (clientAddress.map { [("cip", $0.description)] } ?? [])
        if let (cipher, key) = encryption {
            // Names and addresses hold nothing that JSON would escape.
            let json = "{\(parameters.map { "\"\($0)\":\"\($1)\"" }.joined(separator: ","))}"
            parameters = [("enc", try cipher.seal(json, key: key))]
        }
        let mode = encryption.map { $0.cipher == .aes128GCM ? "2" : "1" } ?? "0"
        parameters += [("id", account), ("m", mode), ("exp", "\(expiry)"), ("v", "1.0")]
        return ("/v2/d", parameters + (v2Signature(of: parameters).map { [("s", $0)] } ?? []))
    }
}

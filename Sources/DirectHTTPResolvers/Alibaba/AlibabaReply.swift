import DirectHTTPFoundation

/// The bodies that Alibaba's service answers with.
package enum AlibabaReply {
    package struct Schedule: Sendable {
        package var servers: [(address: IPAddress, port: UInt16?)] = []
        /// The vendor's switch for turning clients off.
        package var isDisabled = false
    }

    private static let maxServers = 8
    private static var junk: DirectError { .unreadable("an HTTPDNS answer") }

    /// The name of the failure that a body reports, if it is one.
    package static func errorCode(in body: [UInt8]) -> String? {
        struct Body: Decodable { let code: String }
        guard let code = (try? decode(Body.self, body))?.code, code.lowercased() != "success" else { return nil }
        return isCode(code) ? code : nil
    }

    /// Other text may echo the request, and is not shown.
    private static func isCode(_ text: String) -> Bool {
        text.utf8.count <= 64 && text.utf8.allSatisfy(DomainName.isAllowed)
    }

    package static func v1(_ body: [UInt8]) throws(DirectError) -> [String: ResolverAnswer] {
        struct Entry: Decodable {
            let host: String
            let ips: [String]?
            let ipsv6: [String]?
            let ttl: Int?
        }
        struct Batch: Decodable { let dns: [Entry]? }
        var entries = try decode(Batch.self, body).dns
        if entries == nil { entries = [try decode(Entry.self, body)] }
        return try merge((entries ?? []).map { ($0.host, ($0.ips ?? []) + ($0.ipsv6 ?? []), $0.ttl, nil) })
    }

    /// `acceptsPlain` is false where only the encryption vouches for the answer.
    package static func v2(_ body: [UInt8], key: [UInt8]?, acceptsPlain: Bool = true) throws(DirectError)
        -> [String: ResolverAnswer]
    {
        struct Family: Decodable {
            enum CodingKeys: String, CodingKey {
                case ips, ttl
                case code = "no_ip_code"
            }

            let ips: [String]?
            let ttl: Int?
            let code: String?
        }
        struct Entry: Decodable {
            let dn: String
            let v4: Family?
            let v6: Family?
        }
        struct Payload: Decodable { let answers: [Entry] }
        struct Envelope<Content: Decodable>: Decodable {
            let mode: Int?
            let data: Content
        }
        let payload: Payload
        if let sealed = try? decode(Envelope<String>.self, body) {
            guard let key, let cipher = [1: BlockCipher.aes128CBC, 2: .aes128GCM][sealed.mode ?? 0],
                let ciphertext = Data(base64Encoded: sealed.data, options: .ignoreUnknownCharacters),
                let plaintext = cipher.open(Array(ciphertext), key: key)
            else { throw .undecryptable }
            payload = try decode(Payload.self, plaintext)
        } else {
            payload = try decode(Envelope<Payload>.self, body).data
            guard acceptsPlain else { throw .unreadable("encrypted, although the request was") }
        }
        return try merge(
            payload.answers.flatMap { entry in
                let families = [entry.v4, entry.v6].compactMap(\.self)
                return families.isEmpty
                    ? [(entry.dn, [], nil, nil)] : families.map { (entry.dn, $0.ips ?? [], $0.ttl, $0.code) }
            })
    }

    package static func schedule(_ body: [UInt8]) throws(DirectError) -> Schedule {
        struct Body: Decodable {
            enum CodingKeys: String, CodingKey {
                case v4 = "service_ip"
                case v6 = "service_ipv6"
                case v4Ports = "service_ip_port"
                case v6Ports = "service_ipv6_port"
                case status = "service_status"
            }

            let v4: [String]?
            let v6: [String]?
            let v4Ports: [Int]?
            let v6Ports: [Int]?
            let status: String?
        }
        let body = try decode(Body.self, body)
        var schedule = Schedule(isDisabled: body.status == "disable")
        for (texts, ports) in [(body.v4, body.v4Ports), (body.v6, body.v6Ports)] {
            for (index, text) in (texts ?? []).prefix(maxServers).enumerated() {
                guard let address = IPAddress(parsing: text) else { throw junk }
                let port = ports?.dropFirst(index).first.flatMap { UInt16(exactly: $0) }
                schedule.servers.append((address, port == 0 ? nil : port))
            }
        }
        guard schedule.isDisabled || !schedule.servers.isEmpty else { throw junk }
        return schedule
    }

    private static func merge(_ parts: [(name: String, texts: [String], seconds: Int?, code: String?)])
        throws(DirectError) -> [String: ResolverAnswer]
    {
        var answers: [String: ResolverAnswer] = [:]
        for part in parts {
            guard var answer = ResolverAnswer(texts: part.texts, seconds: part.seconds) else { throw junk }
            if answer.addresses.isEmpty, let code = part.code, !code.isEmpty {
                answer.serviceCode = isCode(code) ? code : "Unknown"
            }
            let name = DomainName.canonical(part.name)
            answers[name] = answers[name]?.merged(with: answer) ?? answer
        }
        return answers
    }

    private static func decode<Value: Decodable>(_ type: Value.Type, _ bytes: [UInt8]) throws(DirectError) -> Value {
        guard let value = try? JSONDecoder().decode(type, from: Data(bytes)) else { throw junk }
        return value
    }
}

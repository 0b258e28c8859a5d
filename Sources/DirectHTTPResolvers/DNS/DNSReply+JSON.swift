import DirectHTTPFoundation

extension DNSReply {
    /// Services disagree on the shape of `Question` and `Comment`, so neither is read.
    private struct Body: Decodable {
        struct Row: Decodable {
            enum CodingKeys: String, CodingKey {
                case name, type, data
                case ttl = "TTL"
            }

            let name: String
            let type: Int
            let ttl: Int?
            let data: String?
        }

        enum CodingKeys: String, CodingKey {
            case status = "Status"
            case isTruncated = "TC"
            case isAuthoritative = "AA"
            case recurses = "RA"
            case answers = "Answer"
            case authorities = "Authority"
        }

        let status: Int
        let isTruncated: Bool?
        let isAuthoritative: Bool?
        let recurses: Bool?
        let answers: [Row]?
        let authorities: [Row]?
    }

    /// Reads the JSON form that Google, Cloudflare and AliDNS share.
    package init?(json: [UInt8]) {
        guard let body = try? JSONDecoder().decode(Body.self, from: Data(json)) else { return nil }
        code = body.status
        isTruncated = body.isTruncated ?? false
        recursesOrHasAuthority = body.recurses != false || body.isAuthoritative == true
        hasAnswers = body.answers?.isEmpty == false
        for row in body.answers ?? [] {
            let content: Record.Content
            switch row.type {
            case DNSRecordType.a, DNSRecordType.aaaa:
                guard let address = row.data.flatMap(IPAddress.init(parsing:)) else { return nil }
                content = .address(address)
            case DNSRecordType.alias:
                guard let target = row.data else { return nil }
                content = .alias(DomainName.canonical(target).printable)
            case DNSRecordType.https:
                content = .https(row.data.flatMap(HTTPSRecord.init(presentation:)))
            default:
                continue
            }
            records.append(
                Record(
                    owner: DomainName.canonical(row.name).printable, seconds: Self.seconds(ttl: row.ttl ?? 0),
                    content: content))
        }
        for row in body.authorities ?? [] where row.type == DNSRecordType.startOfAuthority {
            let minimum = row.data?.split(separator: " ").last?.utf8.decimalValue
            negativeSeconds = min(Self.seconds(ttl: row.ttl ?? 0), Self.seconds(ttl: minimum ?? 0))
        }
    }
}

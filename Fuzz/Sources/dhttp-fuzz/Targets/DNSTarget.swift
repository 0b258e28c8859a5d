@testable import DirectHTTPCore
@testable import DirectHTTPResolvers

/// Input: whether the reply is JSON, the family and the name that were asked for, then the reply.
enum DNSTarget: FuzzTarget {
    private static let id: UInt16 = 0x4944

    static func run(_ input: inout Input) {
        let isJSON = input.flag()
        let family = input.choice([IPAddress.Family.ipv4, .ipv6])
        guard let name = DomainName(input.text()) else { return }
        let question = DNSQuestion(name: name, family: family)
        let bytes = input.rest()
        var echo = question.message(id: id, usesEDNS: isJSON)
        echo[2] |= 0x80
        require(DNSReply(wire: echo, id: id, question: question) != nil, "a question reads back as itself")

        guard let reply = isJSON ? DNSReply(json: bytes) : DNSReply(wire: bytes, id: id, question: question) else {
            return
        }
        let outcome = answer(in: reply, to: question)
        if let answer = outcome.value {
            require(answer.addresses.allSatisfy { $0.family == family }, "addresses are of the family asked for")
            require(answer.addresses.isEmpty || reply.code == 0, "only a success has addresses")
            require((.zero ... .seconds(Int32.max)).contains(answer.lifetime), "a lifetime is within bounds")
            require(answer.aliases.count <= 16 && answer.aliases.allSatisfy(\.isPrintable), "aliases are few and safe")
        }
        let aboutRecords = DNSQuestion(name: name, family: nil)
        if let reply = isJSON ? reply : DNSReply(wire: bytes, id: id, question: aboutRecords),
            let found = try? reply.httpsRecords(for: aboutRecords)
        {
            require(
                found.aliases.count <= 16 && found.answer.lifetime >= .zero,
                "aliases are few and a lifetime is within bounds")
        }
        guard !isJSON else { return }

        require(DNSReply(wire: bytes, id: id + 1, question: question) == nil, "another query's reply is ignored")
        if let cut = DNSReply(wire: Array(bytes.prefix(bytes.shorterCount)), id: id, question: question) {
            requireEqual(answer(in: cut, to: question), outcome, "a cut reply is refused or says the same")
        }
        requireEqual(DNSReply(json: json(of: reply)).map { answer(in: $0, to: question) }, outcome, "both forms agree")
    }

    private static func answer(in reply: DNSReply, to question: DNSQuestion) -> Result<ResolverAnswer, Refusal> {
        attempt { try reply.checked(for: question).answer(to: question) }
    }

    private static func json(of reply: DNSReply) -> [UInt8] {
        func row(_ name: String, _ type: Int, _ seconds: Int, _ data: String) -> String {
            #"{"name":"\#(name).","type":\#(type),"TTL":\#(seconds),"data":"\#(data)"}"#
        }
        let answers = reply.records.map { record in
            switch record.content {
            case .address(let address):
                row(record.owner, address.family == .ipv4 ? 1 : 28, record.seconds, address.description)
            case .alias(let target): row(record.owner, 5, record.seconds, target + ".")
            case .https: row(record.owner, 65, record.seconds, "1 .")
            }
        }
        let authority = reply.negativeSeconds.map { row("", 6, $0, "a. b. 1 2 3 4 \($0)") } ?? ""
        return """
            {"Status":\(reply.code),"TC":\(reply.isTruncated),"RA":\(!reply.isReferral),
            "Answer":[\(answers.joined(separator: ","))],"Authority":[\(authority)]}
            """.bytes
    }
}

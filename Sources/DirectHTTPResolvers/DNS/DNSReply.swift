/// What matters of a reply, whether it came in the wire format or as JSON.
package struct DNSReply: Sendable {
    struct Record: Sendable {
        enum Content {
            case address(IPAddress)
            case alias(String)
            /// Nil if it is malformed.
            case https(HTTPSRecord?)
        }

        let owner: String
        let seconds: Int
        let content: Content
    }

    static let longestChain = 16
    static let formatError = 1
    private static let noSuchName = 3
    private static let failureNames = [1: "FORMERR", 2: "SERVFAIL", 4: "NOTIMP", 5: "REFUSED"]

    var code = 0
    package var isTruncated = false
    var recursesOrHasAuthority = true
    /// Of any type, also those that `records` leaves out.
    var hasAnswers = false
    var records: [Record] = []
    /// How long the lack of an address holds (RFC 2308, section 5), if the zone's SOA came.
    var negativeSeconds: Int?
    /// How long an HTTP cache has held the reply.
    var age = 0
    /// Whether the server turned a question about HTTPS records down.
    var isDeclined = false

    /// From such a server, having no records says nothing of the name.
    var isReferral: Bool { !recursesOrHasAuthority && !hasAnswers && code == 0 && !isTruncated }

    /// Whether a chain of aliases that ends without an address is the final answer.
    var deniesAddresses: Bool { code == Self.noSuchName || negativeSeconds != nil }

    /// RFC 2181, section 8: a TTL with its top bit set counts as zero.
    static func seconds(ttl: Int) -> Int { (0...Int(Int32.max)).contains(ttl) ? ttl : 0 }

    /// Throws for a reply that is no answer. Some servers decline only HTTPS questions, which is left to the caller.
    func checked(for question: DNSQuestion) throws(DirectError) -> DNSReply {
        guard question.family != nil || ![Self.formatError, 4, 5].contains(code) else {
            return DNSReply(negativeSeconds: 60, isDeclined: true)
        }
        guard code == 0 || code == Self.noSuchName else {
            throw DirectError(.resolverFailed, "the server answered \(Self.failureNames[code] ?? "with code \(code)")")
                .aboutName()
        }
        guard !isReferral else {
            throw DirectError(.resolverFailed, "the server does not recurse, and only refers to others").aboutName()
        }
        guard !isTruncated else { throw DirectError(.resolverFailed, "the reply is truncated") }
        return self
    }

    /// Follows the aliases from the question's name, and takes only the addresses of the name at their end.
    package func answer(to question: DNSQuestion) throws(DirectError) -> ResolverAnswer {
        var name = question.name.text
        var aliases = [String]()
        var seconds = Int(Int32.max)
        while let (target, ttl) = alias(of: name) {
            guard aliases.count < Self.longestChain else { throw Self.endlessChain }
            name = target
            seconds = min(seconds, ttl)
            aliases.append(target)
        }
        var addresses: [IPAddress] = []
        for record in records where record.owner == name && code == 0 {
            guard case .address(let address) = record.content, address.family == question.family else { continue }
            addresses.append(address)
            seconds = min(seconds, record.seconds)
        }
        if addresses.isEmpty, aliases.isEmpty || deniesAddresses { seconds = min(seconds, negativeSeconds ?? 0) }
        return ResolverAnswer(addresses: addresses, lifetime: .seconds(max(0, seconds - age)), aliases: aliases)
    }

    /// The HTTPS records at the end of the aliases. A malformed record voids them all (RFC 9460, section 2.2), and is an
    /// error, because "no records" would also mean "no ECH".
    package func httpsRecords(for question: DNSQuestion) throws(DirectError) -> (answer: HTTPSAnswer, aliases: [String])
    {
        let chain = try answer(to: question)
        var found: [HTTPSRecord] = []
        var seconds = Int(Int32.max)
        for record in records where code == 0 {
            seconds = min(seconds, record.seconds)
            if case .https(let https) = record.content, record.owner == chain.aliases.last ?? question.name.text {
                guard let https else { throw DirectError(.resolverFailed, "an HTTPS record is malformed").aboutName() }
                found.append(https)
            }
        }
        let lifetime = found.isEmpty ? chain.lifetime : .seconds(max(0, seconds - age))
        return (HTTPSAnswer(records: found, lifetime: lifetime), chain.aliases)
    }

    static var endlessChain: DirectError {
        DirectError(.resolverFailed, "the name leads through more than \(longestChain) aliases").aboutName()
    }

    private func alias(of name: String) -> (target: String, seconds: Int)? {
        for record in records where record.owner == name {
            if case .alias(let target) = record.content { return (target, record.seconds) }
        }
        return nil
    }
}

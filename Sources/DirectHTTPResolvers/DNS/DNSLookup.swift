/// Turns single questions into a name's answer, over whatever carries them.
struct DNSLookup: Sendable {
    /// How long the second family is awaited once the first has addresses.
    let retryDelay: Duration
    let ask: @Sendable (DNSQuestion) async throws -> DNSReply

    func answer(for host: String) async throws -> ResolverAnswer {
        guard let name = DomainName(host) else { return .none }
        var answers: [IPAddress.Family: ResolverAnswer] = [:]
        var failure: (any Error)?
        // Nil is the end of the delay: some networks drop every AAAA query.
        await withThrowingTaskGroup(of: (IPAddress.Family, ResolverAnswer)?.self) { group in
            defer { group.cancelAll() }
            for family in [IPAddress.Family.ipv4, .ipv6] {
                group.addTask { (family, try await follow(DNSQuestion(name: name, family: family))) }
            }
            for isFirst in [true, false] {
                do {
                    guard let (family, answer) = try await group.next() ?? nil else { return }
                    answers[family] = answer
                    guard isFirst, !answer.addresses.isEmpty else { continue }
                    group.addTask {
                        try await Task.sleep(for: Interval(retryDelay).duration)
                        return nil
                    }
                } catch {
                    failure = error
                }
            }
        }
        if let four = answers[.ipv4], let six = answers[.ipv6] { return four.merged(with: six) }
        guard var partial = answers.values.first, !partial.addresses.isEmpty else {
            throw failure ?? DirectError.cancelled
        }
        partial.lifetime = min(partial.lifetime, ResolverAnswer.partialLifetime)
        return partial
    }

    /// RFC 9460, sections 3 and 9.1.
    func httpsRecords(for host: String, port: UInt16) async throws -> HTTPSAnswer {
        var next = port == 443 ? host : "_\(port)._https.\(host)"
        guard DomainName(next) != nil else { return HTTPSAnswer(records: []) }
        var result = HTTPSAnswer(records: [], lifetime: .seconds(Int32.max))
        var target: String?
        for _ in 0...DNSReply.longestChain {
            guard let name = DomainName(next) else {
                throw DirectError(.resolverFailed, "an alias leads to a name that cannot be asked for").aboutName()
            }
            let question = DNSQuestion(name: name, family: nil)
            let reply = try await ask(question)
            // A server that declines only this type has no records. One that declines every question has failed.
            if reply.isDeclined { _ = try await ask(DNSQuestion(name: name, family: .ipv4)) }
            let (answer, aliases) = try reply.httpsRecords(for: question)
            result.lifetime = min(result.lifetime, answer.lifetime)
            if let alias = answer.records.filter({ $0.priority == 0 }).randomElement() {
                guard let aliased = alias.target else { return HTTPSAnswer(records: [], lifetime: result.lifetime) }
                next = aliased
                target = aliased
                // Its addresses serve even if it has no records of its own.
                result.records = [HTTPSRecord(priority: .max, target: aliased)]
            } else if answer.records.isEmpty, !reply.deniesAddresses, let canonical = aliases.last {
                next = canonical
            } else {
                let owner = port == 443 ? target : aliases.last ?? target
                let records = answer.records.filter(\.isUnderstood).map { record in
                    var record = record
                    record.target = record.target ?? owner
                    return record
                }
                result.records = records + result.records
                return result
            }
        }
        throw DNSReply.endlessChain
    }

    /// A server that does not recurse may stop at an alias, whose target is then asked for.
    private func follow(_ question: DNSQuestion) async throws -> ResolverAnswer {
        var question = question
        var aliases = [String]()
        var lifetime = Duration.seconds(Int32.max)
        while aliases.count <= DNSReply.longestChain {
            let reply = try await ask(question)
            let answer = try reply.answer(to: question)
            aliases = aliases + answer.aliases
            lifetime = min(lifetime, answer.lifetime)
            guard answer.addresses.isEmpty, !reply.deniesAddresses,
                let target = answer.aliases.last.flatMap(DomainName.init)
            else { return ResolverAnswer(addresses: answer.addresses, lifetime: lifetime, aliases: aliases) }
            question = DNSQuestion(name: target, family: question.family)
        }
        throw DNSReply.endlessChain
    }
}

extension ResolverAnswer {
    static let none = ResolverAnswer(addresses: [], lifetime: .zero)

    /// A service's answer for one family. Nil if any text is not an address: half of a junk answer is junk too.
    init?(texts: [String], seconds: Int?) {
        let addresses = texts.compactMap(IPAddress.init(parsing:))
        guard addresses.count == texts.count else { return nil }
        self.init(addresses: addresses, lifetime: .seconds((seconds ?? 60).clamped(to: 0...Int(Int32.max))))
    }

    /// An answer that lacks one family is soon asked for again.
    static let partialLifetime = Duration.seconds(10)

    /// Whether addresses are missing because the service could not tell, and not because the name has none.
    var isInconclusive: Bool { serviceCode.map { !["DomainNotExist", "RRNotExist"].contains($0) } ?? false }

    /// Joins two families. One that has no addresses does not shorten the life of the other.
    func merged(with other: ResolverAnswer) -> ResolverAnswer {
        guard addresses.isEmpty == other.addresses.isEmpty else {
            var answer = addresses.isEmpty ? other : self
            if isInconclusive || other.isInconclusive { answer.lifetime = min(answer.lifetime, Self.partialLifetime) }
            return answer
        }
        var both = self
        if !isInconclusive { both.serviceCode = other.serviceCode ?? serviceCode }
        both.addresses += other.addresses
        both.lifetime = min(lifetime, other.lifetime)
        both.aliases += other.aliases.filter { !aliases.contains($0) }
        return both
    }
}

extension DirectError {
    /// It never quotes the body, which may echo the request and its token.
    static func unreadable(_ expected: String) -> DirectError {
        DirectError(
            .resolverFailed, "the reply is not \(expected)",
            advice: "Check the server's address, and whether a captive portal answers in its place.")
    }

    static var undecryptable: DirectError {
        DirectError(.resolverFailed, "the reply cannot be decrypted", advice: "Check the key and the mode.")
    }
}

/// An HTTPDNS service, which takes several names in one request.
protocol BatchService: Sendable {
    static var batchSize: Int { get }

    /// The answers by `DomainName.text`.
    func ask(for names: [DomainName]) async throws -> [String: ResolverAnswer]
}

extension BatchService {
    func answer(for host: String) async throws -> ResolverAnswer {
        guard let name = DomainName(host) else { return .none }
        guard let answer = try await ask(for: [name])[name.text] else {
            throw DirectError(.resolverFailed, "the reply says nothing of the name")
        }
        if answer.isInconclusive, let code = answer.serviceCode {
            let cause = AlibabaResolver.ServiceError(code: code, status: 200)
            throw DirectError(.resolverFailed, "the service answered \(code)", underlyingError: cause).aboutName()
        }
        return answer
    }

    /// Throws only if no request succeeds.
    func answers(for hosts: [String]) async throws -> [String: ResolverAnswer] {
        let names = Set(hosts.compactMap(DomainName.init)).sorted { $0.text < $1.text }
        var (found, failure): ([String: ResolverAnswer], (any Error)?) = ([:], nil)
        await withThrowingTaskGroup(of: [String: ResolverAnswer].self) { group in
            for start in stride(from: 0, to: names.count, by: Self.batchSize) {
                group.addTask { try await ask(for: Array(names[start...].prefix(Self.batchSize))) }
            }
            while let result = await group.nextResult() {
                do { found.merge(try result.get().filter { !$0.value.isInconclusive }) { first, _ in first } } catch {
                    failure = error
                }
            }
        }
        if found.isEmpty, let failure { throw failure }
        return hosts.reduce(into: [:]) { answers, host in
            answers[host] = if let name = DomainName(host) { found[name.text] } else { ResolverAnswer.none }
        }
    }
}

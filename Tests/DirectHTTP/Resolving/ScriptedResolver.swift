import DirectHTTPResolvers
import Foundation
import Testing

/// A resolver whose answer a test changes, and which it can hold back.
final class ScriptedResolver: AddressResolver {
    struct Outage: Error {}

    let name: String
    let asked = Watched<[String]>([])
    let networkChanges = Watched(0)
    /// Nil is an outage.
    private let answer: Watched<ResolverAnswer?>
    private let gate = Watched<Promise<Void>?>(nil)

    init(_ name: String = "first", _ addresses: [IPAddress]?, lifetime: Int = 100, aliases: [String] = []) {
        self.name = name
        answer = Watched(
            addresses.map { ResolverAnswer(addresses: $0, lifetime: .seconds(lifetime), aliases: aliases) })
    }

    var count: Int { asked.value.count }

    func answer(_ addresses: [IPAddress]?) {
        answer.update { $0 = addresses.map { ResolverAnswer(addresses: $0, lifetime: .seconds(100)) } }
    }

    func hold() { gate.update { $0 = Promise() } }
    func release() { gate.update { $0.take() }?.fulfil(with: .success(())) }

    func resolve(_ host: String) async throws -> ResolverAnswer {
        let (answer, gate) = (answer.value, gate.value)
        asked.update { $0.append(host) }
        try await gate?.value
        guard let answer else { throw Outage() }
        return answer
    }

    func networkChanged() { networkChanges.update { $0 += 1 } }
}

extension ClientClock {
    func advance(by seconds: Int) { advance(by: .seconds(seconds)) }

    /// Each backoff, and each wait for a hedge, ends when `wait` returns.
    static func sleeping(_ wait: @escaping @Sendable (Interval) async throws -> Void) -> ClientClock {
        .manual { clock, delay in
            Task {
                guard (try? await wait(delay)) != nil else { return }
                clock.advance(by: delay)
            }
        }
    }
}

extension DirectClient {
    static func resolving(with resolvers: any AddressResolver..., clock: ClientClock = .system)
        -> DirectClient
    {
        resolving(resolvers, clock: clock) { _ in }
    }

    static func resolving(
        with resolvers: any AddressResolver..., clock: ClientClock = .system,
        change: (inout Configuration) throws -> Void
    ) rethrows -> DirectClient {
        try resolving(resolvers, clock: clock, change: change)
    }

    /// No resolver runs out of time on a busy machine.
    private static func resolving(
        _ resolvers: [any AddressResolver], clock: ClientClock, change: (inout Configuration) throws -> Void
    ) rethrows -> DirectClient {
        try testing { configuration in
            for resolver in resolvers {
                var step = ResolverStep(resolver)
                step.timeout = .seconds(testTimeout)
                configuration.resolving.chain.append(step)
            }
            configuration.clock = clock
            try change(&configuration)
        }
    }

    /// Keeps up a steady load until a response shows what is awaited. Any failure ends the test.
    func keepSending(_ request: DirectRequest, until isMet: (DirectResponse) -> Bool) async throws {
        let deadline = Date() + testTimeout
        while !isMet(try await send(request)) {
            guard Date() < deadline else { throw GaveUp(what: "on the awaited response") }
        }
    }
}

extension TestServer {
    /// A request that needs a resolver.
    func byName(_ path: String = "/", host: String = "a.example.test") throws -> DirectRequest {
        try DirectRequest(url: url(path, host: host))
    }

    /// Has a trusted certificate for another name.
    static func impostor(at address: IPAddress, port: UInt16) throws -> TestServer {
        try answering(
            tls: ServerTLS(certificate: TestCertificate(names: ["portal.test"])), address: address, port: port)
    }

    /// A resolver's service, which is reached by its address.
    static func service(isSecure: Bool = true, _ answer: @escaping @Sendable (ReceivedRequest) throws -> Answer) throws
        -> TestServer
    {
        try answering(tls: isSecure ? ServerTLS(certificate: serviceCertificate) : nil, answer)
    }

    static let serviceCertificate = TestCertificate(names: ["dns.example.test", "127.0.0.1"])

    var origin: String { url("", host: "127.0.0.1") }
}

extension ResolverOptions {
    /// Trusts the test root, never asks the system, and takes no slowness for silence.
    static var testing: ResolverOptions {
        var options = ResolverOptions(anchors: TestCertificate.root.anchors)
        (options.usesSystemResolver, options.retryDelay, options.timeout) = (
            false, .seconds(testTimeout), .seconds(testTimeout)
        )
        return options
    }
}

extension AddressResolver {
    func lookupFailure(of host: String = "a.example.test") async throws -> DirectError {
        try await #require(throws: DirectError.self) { try await resolve(host) }
    }
}

import DirectHTTP
import FoundationEssentials

/// What a customer asks for.
public struct Order: Codable, Sendable, Equatable {
    /// What is ordered.
    public let item: String
    /// How many of it.
    public let count: Int

    /// Makes an order.
    public init(item: String, count: Int) {
        self.item = item
        self.count = count
    }
}

/// The API's own account of why it refused an order.
public struct Rejection: Error, Decodable, Equatable {
    /// For the customer to read.
    public let reason: String
}

/// The client of an API whose requests are signed.
public struct Orders: Sendable {
    private let client: DirectClient
    private let base: DirectURL

    /// The signer runs before the attempt interceptors of `configuration`, so a test's fake sees what would be sent.
    public init(
        base: DirectURL, key: String, configuration: DirectClient.Configuration = .init(),
        now: @escaping @Sendable () -> Date = Date.init
    ) {
        var configuration = configuration
        configuration.attemptInterceptors.insert(Signer(key: key, now: now), at: 0)
        configuration.options.totalTimeout = .seconds(30)
        configuration.options.retries = configuration.options.retries ?? RetryPolicy()
        client = DirectClient(configuration: configuration)
        self.base = base
    }

    /// Throws a `Rejection` if the API refuses the order.
    public func put(_ order: Order, as id: String) async throws {
        let request = try DirectRequest(method: .put, url: url(of: id), body: .json(order))
        do { try await client.send(request).validated() } catch let error as DirectError {
            guard let response = error.response, response.status == .unprocessableContent else { throw error }
            throw try response.decode(Rejection.self)
        }
    }

    /// The order's states as they change, for as long as the server keeps the stream open.
    public func states(of id: String) async throws -> some AsyncSequence<String, any Error> {
        var request = DirectRequest(url: try url(of: id).appending(path: "states"))
        request.options.totalTimeout = .unlimited
        return try await client.open(request).validated().body.serverSentEvents.map(\.data)
    }

    private func url(of id: String) throws -> DirectURL { try base.appending(path: "orders").appending(path: id) }
}

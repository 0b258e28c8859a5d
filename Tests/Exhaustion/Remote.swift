import DirectHTTP
import Foundation

/// A server as another process knows it.
struct Remote: Codable, Sendable {
    let url: String
    let root: String

    init(_ server: TestServer, host: String = "a.example.test") {
        (url, root) = (server.url(host: host), TestCertificate.root.pem)
    }

    func request(_ method: RequestMethod = .get, host: String = "a.example.test", path: String = "") throws
        -> DirectRequest
    {
        try DirectRequest(method: method, url: url.replacing("a.example.test", with: host) + path)
            .with { $0.options.addresses = [.loopback] }
    }
}

func limitDescriptors(to count: Int) { setLimit(RLIMIT_NOFILE, to: count) }

func withoutDescriptors<Value>(_ work: () async throws -> Value) async rethrows -> Value {
    let usual = Int(getdtablesize())
    limitDescriptors(to: 0)
    defer { limitDescriptors(to: usual) }
    return try await work()
}

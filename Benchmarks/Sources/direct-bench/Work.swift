import DirectHTTP

/// What to run, from `name=value` arguments. The peers in `Peers/` take the same ones.
struct Work: Sendable {
    private let values: [String: String]

    init(arguments: [String]) {
        let pairs = arguments.map { $0.split(separator: "=", maxSplits: 1).map(String.init) }
        values = Dictionary(pairs.map { ($0.first ?? "", $0.last ?? "") }) { $1 }
    }

    subscript(name: String) -> String { values[name] ?? "" }

    func number(_ name: String) -> Int { Int(self[name]) ?? 0 }

    func makeConfiguration() throws -> DirectClient.Configuration {
        var configuration = DirectClient.Configuration()
        configuration.trust.defaultPolicy.anchors = try TrustAnchors(file: self["ca"])
        configuration.connections.maxPerOrigin = max(1, number("concurrency"))
        configuration.options.connectTimeout = .seconds(120)
        return configuration
    }

    /// None unless `jar` is `empty` or `ten`.
    func makeCookieJar() throws -> CookieJar? {
        guard !self["jar"].isEmpty else { return nil }
        let jar = CookieJar()
        let url = try DirectURL(self["url"])
        for index in 0..<(self["jar"] == "ten" ? 10 : 0) {
            jar.setCookie("cookie\(index)=9a2f4e866f1c0b7e; Path=/; Secure; Max-Age=3600", from: url)
        }
        return jar
    }

    func makeRequest() throws -> DirectRequest {
        var request = try DirectRequest(url: self["url"])
        request.options.addresses = [try IPAddress("127.0.0.1")]
        request.options.protocols = self["protocol"] == "h2" ? .http2Only : .http1Only
        request.options.decodesContent = number("gzip") == 1
        request.options.reusesConnections = self["handshake"].isEmpty
        request.options.resumesSessions = self["handshake"] != "full"
        if number("upload") > 0 {
            request.method = .put
            request.body = .bytes(repeatElement(0, count: number("upload")))
        }
        return request
    }
}

struct WrongResponse: Error {
    let status: ResponseStatus
    let size: Int

    /// A run in which a response is not the one expected measures nothing.
    static func check(_ status: ResponseStatus, size: Int, expected: Int) throws {
        guard status.isSuccessful, size == expected else { throw WrongResponse(status: status, size: size) }
    }
}

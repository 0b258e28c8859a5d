@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: a status, a method, a URL, and then the `Location` headers of the response to it.
enum URLTarget: FuzzTarget {
    private static let secrets = ["Authorization", "Proxy-Authorization", "Cookie", "Host", "X-Key"]
    private static let headers = HeaderFields(lines: (secrets + ["Content-Type"]).map { "\($0):x\n" }.joined().bytes)

    static func run(_ input: inout Input) {
        let status = ResponseStatus(code: input.choice([301, 302, 303, 307, 308, 200]))
        let method = input.choice([RequestMethod.get, .post, .head, .put])
        let text = input.field()
        requireEqual(PercentEncoding.decode(PercentEncoding.form.encode(text).utf8), text, "decoding undoes encoding")
        if let address = attempt({ try IPAddress(text.text) }).value {
            requireEqual(IPAddress(parsing: address.description), address, "an address survives being written")
        }
        if let scanned = DirectURL(canonical: text.text) { requireSame(scanned, parse(text, base: nil)) }
        guard let url = parse(text, base: nil) else { return }
        check(url, base: nil)
        let longer = url.appending(query: [(name: "name", value: text.text)])
        check(longer, base: nil)
        let value = longer.query?.split(separator: "=").last ?? ""
        requireEqual(PercentEncoding.decode(value.utf8), text.text.bytes, "a query's value stays one value")

        var response = IncomingHead(version: .http11, status: status, headers: [:])
        while !input.isEmpty { response.headers.append("Location", bytes: input.field()) }
        let outcome = attempt {
            try RedirectRule(response: response, url: url, method: method, headers: headers, idna: IDNA.toASCII)
        }
        guard let rule = outcome.value ?? nil else { return }
        check(rule.url, base: url)
        let isUpgrade =
            rule.url.host == url.host
            && "\(url.scheme)\(url.port)\(rule.url.scheme)\(rule.url.port)" == "http80https443"
        let staysHome = (rule.url.scheme, rule.url.host, rule.url.port) == (url.scheme, url.host, url.port)
        require(
            secrets.allSatisfy { rule.headers.contains($0) == (staysHome || isUpgrade) },
            "secrets stay with their origin")
        require(rule.headers.contains("content-type") == rule.keepsBody, "a body's headers go with it")
        require(rule.method == method || (rule.method == .get && status.code < 307), "a method changes only to GET")
    }

    private static func parse(_ text: [UInt8], base: DirectURL?) -> DirectURL? {
        attempt { try DirectURL(parsing: text, base: base, idna: IDNA.toASCII) }.value
    }

    private static func check(_ url: DirectURL, base: DirectURL?) {
        let text = url.absoluteString
        require(text.utf8.allSatisfy { (0x21...0x7E).contains($0) }, "a URL is visible ASCII")
        require(url.path.hasPrefix("/"), "a path starts with a slash")
        require(!url.path.split(separator: "/").contains { $0 == "." || $0 == ".." }, "dot segments are resolved")
        let reread = parse(text.bytes, base: base)
        requireSame(url, reread)
        if let scanned = DirectURL(canonical: text) { requireSame(scanned, url) }
        require(reread?.hashValue == url.hashValue, "equal URLs hash alike")
        require(
            parse(Redactor.url(text.bytes).bytes, base: nil)?.hasCredentials == false, "a description has no password")
    }

    private static func requireSame(_ left: DirectURL, _ right: DirectURL?) {
        func parts(_ url: DirectURL) -> [String?] {
            [url.absoluteString, url.host, "\(url.port)", url.authority, url.path, url.query, url.fragment]
        }
        requireEqual(parts(left), right.map(parts), "the scan, the parser and a URL's own text agree")
    }
}

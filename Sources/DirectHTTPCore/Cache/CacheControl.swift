/// The directives of `Cache-Control` (RFC 9111, section 5.2). Of a repeated one, the first holds.
package struct CacheControl {
    /// Section 1.2.2: larger numbers of seconds count as this.
    static let longestTime = 1 << 31

    private var directives: [String: String] = [:]

    package init(_ headers: HeaderFields) {
        for value in headers.rawValues("cache-control") {
            var scanner = FieldScanner(value)
            while !scanner.rest.isEmpty {
                scanner.skip(anyOf: ", \t")
                let name = scanner.token()
                let argument = scanner.take("=") ? scanner.value() : ""
                directives[name] = directives[name] ?? argument
                scanner.skipMember()
            }
        }
    }

    package func has(_ name: String) -> Bool { directives[name] != nil }

    /// Nil if the directive is absent. One without a valid number gives `otherwise`.
    func seconds(_ name: String, otherwise: Int = 0) -> Int? {
        directives[name].map { Self.seconds(in: $0) ?? otherwise }
    }

    static func seconds(in text: String) -> Int? { text.utf8.clampedDecimalValue.map { min($0, longestTime) } }
}

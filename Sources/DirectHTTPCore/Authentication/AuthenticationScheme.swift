/// One way to authenticate that a server offers.
public struct AuthenticationScheme: Sendable, Hashable {
    /// The scheme's name in lower case, such as `basic`, `bearer` or `digest`.
    public let name: String
    /// The values as they came, which Digest must hash and echo.
    private(set) var rawParameters: [String: [UInt8]] = [:]

    /// The challenge's parameters, keyed by their names in lower case.
    public var parameters: [String: String] { rawParameters.mapValues { String(decoding: $0, as: UTF8.self) } }

    /// The protection space, if the server names one.
    public var realm: String? { self["realm"] }

    subscript(name: String) -> String? { rawParameters[name].map { String(decoding: $0, as: UTF8.self) } }

    /// The challenges of `WWW-Authenticate` (RFC 9110, section 11.6.1). Commas part both them and their parameters:
    /// a token that no equals sign follows starts the next.
    package static func offered(in headers: HeaderFields) -> [AuthenticationScheme] {
        var schemes: [AuthenticationScheme] = []
        for value in headers.rawValues("www-authenticate") {
            var scanner = FieldScanner(value)
            var followsComma = true
            while !scanner.rest.isEmpty {
                let word = scanner.token()
                scanner.skip(anyOf: " \t")
                if !word.isEmpty, scanner.take("=") {
                    scanner.skip(anyOf: " \t")
                    // Padding after a token68 is no parameter.
                    let isPadding = scanner.rest.first?.isOne(of: "=,") ?? true
                    let value = scanner.valueBytes()
                    let isParameter = !isPadding && schemes.last?.rawParameters[word] == nil
                    if isParameter, !schemes.isEmpty { schemes[schemes.count - 1].rawParameters[word] = value }
                } else if !word.isEmpty, followsComma {
                    schemes.append(AuthenticationScheme(name: word))
                    followsComma = false
                    continue
                }
                scanner.skipMember()
                scanner.skip(anyOf: ", \t")
                followsComma = true
            }
        }
        return schemes
    }
}

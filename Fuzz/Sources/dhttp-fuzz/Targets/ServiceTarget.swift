@testable import DirectHTTPCore
@testable import DirectHTTPResolvers

/// Input: whether it is an HTTPS record's data, its text, an ECHConfigList (also read as the message that
/// carries retry configs) or an `Alt-Svc` value, and then that.
enum ServiceTarget: FuzzTarget {
    static func run(_ input: inout Input) {
        let kind = input.choice([0, 1, 2, 3])
        let bytes = input.rest()
        switch kind {
        case 0:
            let hex = bytes.map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined()
            requireEqual(
                HTTPSRecord(presentation: "\\# \(bytes.count) \(hex)"), HTTPSRecord(data: bytes),
                "hex reads as the data does")
            check(HTTPSRecord(data: bytes))
        case 1: check(HTTPSRecord(presentation: String(decoding: bytes, as: UTF8.self)))
        case 2: checkConfigs(bytes)
        default: checkAltSvc(String(decoding: bytes, as: UTF8.self))
        }
    }

    private static func check(_ record: HTTPSRecord?) {
        guard let record else { return }
        require((record.protocols + [record.target ?? ""]).allSatisfy(\.isPrintable), "names are safe to print")
        require(record.priority > 0 || (record.port == nil && record.echConfigs == nil), "an alias has no parameters")
        require(record.servesHTTP1 || !record.protocols.isEmpty, "a service has a protocol")
    }

    private static func checkConfigs(_ list: [UInt8]) {
        require(ECHConfig.retryConfigs(in: list)?.count ?? 0 <= list.count, "retry configs are part of their message")
        guard let config = try? ECHConfig.firstUsable(in: list) else { return }
        require(config.publicName.address == nil, "a public name is no address")
        requireEqual(try? ECHConfig.firstUsable(in: config.list), config, "what OpenSSL is given holds the same config")
        require((try? ECHConfig.firstUsable(in: Array(list.prefix(list.shorterCount)))) == nil, "a cut list is refused")
    }

    private static func checkAltSvc(_ value: String) {
        let alternatives = AltSvc(parsing: value).alternatives
        require(
            alternatives.allSatisfy { $0.port > 0 && (0...AltSvc.longestLifetime).contains($0.seconds) },
            "numbers are within bounds")
        guard value.utf8.count < 4000 else { return }
        requireEqual(AltSvc(parsing: " , " + value).alternatives, alternatives, "an empty entry changes nothing")
        require(AltSvc(parsing: "clear," + value).alternatives.isEmpty, "clear withdraws all")
    }
}

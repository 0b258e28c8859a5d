import FoundationEssentials

@testable import DirectHTTPCore
@testable import DirectHTTPResolvers
@testable import DirectHTTPTransport

/// Input: which reader, in the order of `Reader`, then the body of the service's reply.
enum HTTPDNSTarget: FuzzTarget {
    private enum Reader: CaseIterable {
        case alibabaV1, alibabaV2, alibabaSealed, alibabaSchedule, tencentOne, tencentMany
    }

    private typealias Answers = [String: ResolverAnswer]

    private static let key = "0123456789abcdef".bytes
    private static let names = ["a.test", "b.test"].compactMap(DomainName.init)

    static func run(_ input: inout Input) {
        let reader = input.choice(Reader.allCases)
        let body = input.rest()
        switch reader {
        case .alibabaV1:
            read { try AlibabaReply.v1(body) }
            let code = AlibabaReply.errorCode(in: body) ?? ""
            require(code.utf8.count <= 64 && code.isPrintable, "an error code is safe to print")
        case .alibabaV2:
            let lenient = read { try AlibabaReply.v2(body, key: key) }
            let strict = read { try AlibabaReply.v2(body, key: key, acceptsPlain: false) }
            require(strict == nil || strict == lenient, "insisting on encryption only refuses more")
        case .alibabaSealed:
            checkSealed(body)
        case .alibabaSchedule:
            guard let schedule = attempt({ try AlibabaReply.schedule(body) }).value else { return }
            require(schedule.isDisabled || !schedule.servers.isEmpty, "a schedule names a server")
            require(schedule.servers.count <= 16 && schedule.servers.allSatisfy { $0.port != 0 }, "servers are usable")
        case .tencentOne, .tencentMany:
            checkTencent(body, names: reader == .tencentOne ? [names[0]] : names)
        }
    }

    @discardableResult private static func read(_ parse: () throws -> Answers) -> Answers? {
        let outcome = attempt(parse)
        require(outcome.refusal?.code ?? .resolverFailed == .resolverFailed, "junk is the resolver's failure")
        for answer in (outcome.value ?? [:]).values {
            require((.zero ... .seconds(Int32.max)).contains(answer.lifetime), "a lifetime is within bounds")
        }
        return outcome.value
    }

    private static func checkSealed(_ payload: [UInt8]) {
        let (mode, cipher, ivLength) = payload.count % 2 == 0 ? (1, BlockCipher.aes128CBC, 16) : (2, .aes128GCM, 12)
        func open(_ sealed: [UInt8]) -> Answers? {
            let body = #"{"mode":\#(mode),"data":"\#(Data(sealed).base64EncodedString())"}"#.bytes
            return read { try AlibabaReply.v2(body, key: key, acceptsPlain: false) }
        }
        guard var sealed = cipher.seal(payload, key: key, iv: Array(key.prefix(ivLength))) else { fail("cannot seal") }
        requireEqual(cipher.open(sealed, key: key), payload, "opening undoes sealing")
        // A JSON document may be UTF-16 or start with a byte-order mark, but not inside another.
        if let answers = open(sealed), payload.starts(with: "{\"".utf8) {
            let plain = read { try AlibabaReply.v2(#"{"data":"#.bytes + payload + "}".utf8, key: nil) }
            requireEqual(plain, answers, "encryption does not change an answer")
        }
        sealed[sealed.shorterCount] ^= 1
        require(cipher != .aes128GCM || open(sealed) == nil, "GCM notices a changed bit")
    }

    private static func checkTencent(_ body: [UInt8], names: [DomainName]) {
        guard let answers = read({ try TencentReply.parse(body, names: names) }) else { return }
        let lines = answers.map { name, answer in
            let addresses = answer.addresses.map(\.description).joined(separator: ";")
            return "\(name).:\(addresses.isEmpty ? "0" : addresses),\(answer.lifetime.components.seconds)\r\n"
        }
        let reread = read { try TencentReply.parse(lines.joined().bytes, names: names) }
        requireEqual(reread?.mapValues(\.addresses), answers.mapValues(\.addresses), "answers survive being written")
    }
}

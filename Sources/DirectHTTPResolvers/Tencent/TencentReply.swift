/// The plain text that Tencent's service answers with: a line for each name, such as `name.:a;b,120-c,60|client`.
package enum TencentReply {
    /// The answers by name. A line without a name is about the only one that was asked for.
    package static func parse(_ body: [UInt8], names: [DomainName]) throws(DirectError) -> [String: ResolverAnswer] {
        let text = String(decoding: body.trimmingPrefix([0xEF, 0xBB, 0xBF]), as: UTF8.self)
        let lines = text.split(whereSeparator: \.isNewline).map { String($0).trimmed }.filter { !$0.isEmpty }
        var answers: [String: ResolverAnswer] = [:]
        for line in lines.isEmpty ? [""] : lines {
            // Names hold hyphens and IPv6 addresses hold colons, so the ends come off before the rest is split.
            var rest = line.prefix { $0 != "|" }
            var name = names.count == 1 ? names[0].text : nil
            if case let head = rest.prefix(while: { $0 != ":" }), head.hasSuffix("."),
                let echoed = DomainName(String(head))
            {
                name = echoed.text
                rest = rest.dropFirst(head.count + 1)
            }
            let parts = rest.split(separator: "-")
            let families = parts.compactMap(family)
            guard let name, parts.count <= 2, families.count == parts.count else {
                throw .unreadable("a list of addresses")
            }
            answers[name] = families.reduce(ResolverAnswer(addresses: [])) { $0.merged(with: $1) }
        }
        return answers
    }

    private static func family(_ text: Substring) -> ResolverAnswer? {
        let fields = text.split(separator: ",", omittingEmptySubsequences: false)
        let seconds = fields.dropFirst().first?.utf8.decimalValue
        guard fields.count == (seconds == nil ? 1 : 2) else { return nil }
        return ResolverAnswer(
            texts: fields[0].split(separator: ";").filter { $0 != "0" }.map(String.init), seconds: seconds)
    }
}

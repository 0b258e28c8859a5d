import DirectHTTP
import Synchronization

/// The `{{names}}` of a load test.
enum Placeholder {
    static let counter = "$counter"
    static let uuid = "$uuid"
    static let wayOut = "To send it as it is, add --no-placeholders."

    /// The flags whose values become the path, the query, a header or the body.
    fileprivate static let filledFlags = [
        "url", "url-query", "header", "user-agent", "referer", "cookie", "range", "data", "data-binary", "data-raw",
        "data-urlencode", "json", "form", "form-string",
    ]

    /// The name without its padding and letter case.
    static func key(_ name: [UInt8], isEncoded: Bool) -> String {
        let bytes = isEncoded ? PercentEncoding.decode(name.map { $0.isOne(of: "+") ? .space : $0 }) : name
        return String(decoding: bytes, as: UTF8.self).withoutPadding.lowercased()
    }

    /// `keys` are those of the columns and the captures.
    static func isKnown(_ key: String, among keys: Set<String>) -> Bool {
        key == counter || key == uuid || keys.contains(key)
    }

    static func occurs(in text: some Collection<UInt8>, _ syntax: Template.Syntax = .plain) -> Bool {
        var template = Template()
        template.append(text, in: syntax) { _ in true }
        return !template.gaps.isEmpty
    }

    /// It quotes nothing, since the text may be a password.
    static func unfillable(in place: String) -> Failure {
        .usage(
            "A {{placeholder}} in \(place) cannot be filled in: only the path, the query, headers and the body vary. "
                + wayOut)
    }

    /// For a body that is too large to be put together for each request.
    static func refuseKnown(in body: DirectRequest.Body, keys: Set<String>, limit: Int) async throws {
        try await body.source.write(to: Search(keys: keys, limit: limit))
    }

    private final class Search: BodySink {
        private let keys: Set<String>
        private let limit: Int
        /// The end of what has been read, in which a placeholder may have begun.
        private let tail = Mutex<[UInt8]>([])

        init(keys: Set<String>, limit: Int) {
            self.keys = keys
            self.limit = limit
        }

        func write(_ chunk: [UInt8]) async throws {
            let bytes = tail.withLock { $0 } + chunk
            tail.withLock { $0 = Array(bytes.suffix(Template.longestName + 4)) }
            var search = TextSearch(for: [Array("{{".utf8)])
            search.read(bytes)
            guard search.hasFoundAll else { return }
            var template = Template()
            template.append(bytes, in: .plain) { isKnown(key($0, isEncoded: false), among: keys) }
            guard let name = template.gaps.first?.name else { return }
            throw Failure.usage(
                "{{\(key(name, isEncoded: false))}} cannot be filled in, as the body is over \(limit.sizeText). \(wayOut)"
            )
        }

        func setTrailers(_: HeaderFields) {}
    }
}

extension FlagGroup {
    /// This group, changed so that a flag that is never filled in notes a placeholder in its value.
    var notingPlaceholders: FlagGroup {
        var group = self
        for (index, flag) in flags.enumerated() where !Placeholder.filledFlags.contains(flag.name) {
            group.flags[index].action = { arguments, value, isOn in
                if Placeholder.occurs(in: value.utf8) { arguments.load.unfillableFlag = flag.name }
                try flag.action(&arguments, value, isOn)
            }
        }
        return group
    }
}

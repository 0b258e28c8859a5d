import DirectHTTP

struct URLArguments: Sendable {
    var operands: [String] = []
    var isGlobOff = false
    var keepsDotSegments = false
    var query: [DataArgument] = []
    var target: String?
    var schemes = SchemeSet()

    /// Without a scheme, it is http as in curl.
    func typed(_ operand: String, defaultScheme: String = "http") -> TypedURL {
        var text = operand.withoutPadding
        // curl's globbing needs these escapes, so browsers add them.
        for bracket in "[]{}" where !isGlobOff && text.utf8.contains(UInt8(ascii: "\\")) {
            text.replace("\\\(bracket)", with: "\(bracket)")
        }
        var url = TypedURL(text.rawBytes, defaultScheme: defaultScheme)
        if !keepsDotSegments { url.removeDotSegments() }
        return url
    }

    /// For `resolve` and `inspect`, a bare name or address means https.
    func secure(_ operand: String) -> TypedURL {
        let address = try? IPAddress(operand.withoutPadding)
        return typed(address.flatMap { $0.family == .ipv6 ? "[\($0)]" : nil } ?? operand, defaultScheme: "https")
    }
}

/// The schemes that `--proto` and `--proto-redir` allow.
struct SchemeSet: Sendable {
    private static let all: Set = ["http", "https", "ws", "wss"]

    private var allowed = all

    init() {}

    /// Other protocols' names are passed over, since nothing here speaks them.
    init(_ list: String) {
        for entry in list.lowercased().split(separator: ",").map({ String($0).trimmed }) {
            let name = String(entry.drop { "+-=".contains($0) })
            let named = name == "all" ? Self.all : [name]
            if entry.hasPrefix("=") { allowed = [] }
            if entry.hasPrefix("-") { allowed.subtract(named) } else { allowed.formUnion(named) }
        }
    }

    func check(_ scheme: String, flag: String) throws(Failure) {
        guard allowed.contains(scheme) else { throw Failure(exitCode: 1, "\(flag) does not allow \(scheme).") }
    }
}

extension TypedURL {
    init(_ url: DirectURL) { self.init(Array(url.absoluteString.utf8), defaultScheme: url.scheme) }
}

extension DirectURL {
    init(_ typed: TypedURL) throws(DirectError) {
        // Browsers end the host there and curl does not, so the URL could mean either.
        guard !typed.origin.contains(UInt8(ascii: "\\")) else {
            throw DirectError(.invalidURL, "the URL has a backslash before its path")
        }
        guard !typed.target.utf8.contains(where: \.isControl) else {
            throw DirectError(.invalidURL, "the URL holds a control character")
        }
        let fragment = typed.fragment.map { "#".utf8 + $0 } ?? []
        self = try DirectURL(String(rawBytes: typed.origin + "/".utf8 + fragment).encodingRawBytes)
            .withVerbatimTarget(typed.target)
    }
}

extension FlagGroup {
    static let url = Self(
        "URLs", \.url,
        [
            .value("url", as: "URL", "A URL, as if it stood alone") { options, value in
                guard value.fileName == nil else { throw BadValue(expected: "a URL, and no list; use -K") }
                options.operands.append(value)
            },
            .toggle("globoff", "g", "Keep a backslash before a bracket or a brace") { $0.isGlobOff = $1 },
            .value("url-query", as: "DATA", "Add to the query, as --data-urlencode would, or as it is after +") {
                $0.query.append($1.hasPrefix("+") ? .text(String($1.dropFirst())) : .encoded($1))
            },
            .toggle("path-as-is", nil, "Keep . and .. in the path") { $0.keepsDotSegments = $1 },
            .value("request-target", as: "TARGET", "Send this in place of the path and query") { $0.target = $1 }
                .excluding("cache-dir"),
            .value("proto", as: "SCHEMES", "Allow only these, such as =https") { $0.schemes = SchemeSet($1) },
        ])
}

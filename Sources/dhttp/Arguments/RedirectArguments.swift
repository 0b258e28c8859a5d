import DirectHTTP

struct RedirectArguments: Sendable {
    var isOn = false
    var limit = 50
    var allowsDowngrade = false
    var trustsEveryOrigin = false
    var keepsPOSTAfter: Set<Int> = []
    var schemes = SchemeSet()
}

extension FlagGroup {
    static let redirects = Self(
        "Redirects", \.redirects,
        [
            .toggle("location", "L", "Follow redirects") { $0.isOn = $1 }.also("follow"),
            .toggle("location-trusted", nil, "Follow redirects, and send credentials and all headers to any origin") {
                $0.isOn = $1
                $0.trustsEveryOrigin = $1
            },
            .value("max-redirs", as: "COUNT", "Follow at most this many (default 50; -1 is no limit)") {
                $0.limit = $1 == "-1" ? .max : try $1.count()
            },
            .toggle("allow-downgrade", nil, "Follow a redirect from https to http") { $0.allowsDowngrade = $1 },
            .value("proto-redir", as: "SCHEMES", "Follow only to these, such as =https") { $0.schemes = SchemeSet($1) },
            keepingPOST(after: 301), keepingPOST(after: 302), keepingPOST(after: 303),
        ])

    private static func keepingPOST(after status: Int) -> Flag<RedirectArguments> {
        .toggle("post\(status)", nil, "Keep a POST after a \(status)") { options, isOn in
            if isOn { options.keepsPOSTAfter.insert(status) } else { options.keepsPOSTAfter.remove(status) }
        }
    }
}

/// The request that a redirect asks for (RFC 9110, section 15.4, and the Fetch standard).
package struct RedirectRule {
    /// Where a client departs from the standards, as curl does.
    package struct Quirks: Sendable {
        /// Also follow a 300, a 305 and other codes that mean no redirect of their own.
        package var followsUnusualStatuses = false
        /// The statuses after which a POST stays one.
        package var keepsPOSTAfter: Set<Int> = []

        package init() {}
    }

    package private(set) var url: DirectURL
    package private(set) var method: RequestMethod
    package private(set) var headers: HeaderFields
    package let keepsBody: Bool

    package static func mayRedirect(_ status: ResponseStatus) -> Bool { status.code / 100 == 3 && status.code != 304 }

    package static func isRedirect(_ status: ResponseStatus) -> Bool {
        (301...303).contains(status.code) || status.code == 307 || status.code == 308
    }

    /// Nil if the response does not redirect.
    package init?(
        response: IncomingHead, url current: DirectURL, method: RequestMethod, headers: HeaderFields,
        crossing: CrossOriginRule = CrossOriginRule(), quirks: Quirks = Quirks(), idna: Host.ToASCII
    ) throws(DirectError) {
        guard (quirks.followsUnusualStatuses ? Self.mayRedirect : Self.isRedirect)(response.status) else { return nil }
        let locations = response.headers.rawValues("location")
        guard let location = locations.first, !location.isEmpty else { return nil }
        guard locations.allSatisfy({ $0 == location }) else {
            throw DirectError(.redirectRefused, "the redirect has several different Location headers")
        }
        var parts = try DirectURL(parsing: location, base: current, idna: idna).parts
        parts.fragment = parts.fragment ?? current.fragment
        url = DirectURL(parts)

        let code = response.status.code
        keepsBody = method == .post ? !(301...303).contains(code) || quirks.keepsPOSTAfter.contains(code) : code != 303
        self.method = keepsBody || method == .head ? method : .get
        self.headers = crossing.headers(headers, for: url, inheriting: headers, from: current)
        if !keepsBody { self.headers.removeAll { Self.bodyHeaders.contains(where: $0.equalsIgnoringCase) } }
    }

    private static let bodyHeaders = [
        "content-length", "content-type", "content-encoding", "content-language", "content-location",
        "transfer-encoding", "expect",
    ]
}

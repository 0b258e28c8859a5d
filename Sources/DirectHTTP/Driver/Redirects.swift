/// Decides which request a redirect leads to, and what of the first request may go there.
struct Redirects: Sendable {
    let policy: RedirectPolicy
    let firstURL: DirectURL
    private let firstOptions: CopyOnWrite<RequestOptions>?
    var history: [ResponseHead.Redirect] = []
    /// The attempt interceptor that made up the last redirect. It gets the next hop too, at whatever origin.
    var fake: Int?

    init(from first: DirectRequest, policy: RedirectPolicy) {
        self.policy = policy
        firstURL = first.url
        firstOptions = first.ownOptions
    }

    /// Nil if the response is not to be followed.
    func redirectRequest(for request: DirectRequest, after head: IncomingHead) throws(DirectError) -> DirectRequest? {
        guard let limit = policy.limit,
            let rule = try RedirectRule(
                response: head, url: request.url, method: request.method, headers: request.headerFields,
                crossing: policy.crossing, quirks: policy.quirks, idna: IDNA.toASCII)
        else { return nil }
        guard history.count < limit else {
            throw DirectError(
                .tooManyRedirects, "there were more than \(limit) redirects",
                setting: .maxRedirects)
        }
        var next = DirectRequest(
            method: rule.method, url: rule.url, headerFields: rule.headers, body: rule.keepsBody ? request.body : nil)
        next.attachments = request.attachments
        next.ownOptions = firstOptions.map { confine($0, to: rule.url) }
        return next
    }

    /// Options as they hold at `url`: without those that are bound to what it does not share with the first URL.
    func confine(_ options: CopyOnWrite<RequestOptions>, to url: DirectURL) -> CopyOnWrite<RequestOptions> {
        CopyOnWrite(options.value.redirected(from: firstURL, to: url, by: policy.crossing))
    }

    /// If the handler has changed the origin, what it set goes there and what it only left in place does not.
    func confine(_ chosen: DirectRequest, madeFrom proposed: DirectRequest) -> DirectRequest {
        var next = chosen
        next.headerFields = policy.crossing.headers(
            next.headerFields, for: next.url, inheriting: proposed.headerFields, from: proposed.url)
        next.options.dropInherited(from: proposed.url, to: next.url, by: policy.crossing)
        return next
    }

    func check(_ next: DirectRequest, from url: DirectURL, after status: ResponseStatus) throws(DirectError) {
        guard next.url.isSecure || !url.isSecure || policy.allowsDowngrade else {
            throw DirectError(
                .redirectRefused, "the redirect leads from https to http (\(next.url.host))",
                setting: .allowsDowngrade)
        }
        guard next.body?.canBeSent ?? true else {
            throw DirectError(
                .redirectRefused,
                "the \(status.code) redirect needs the request's body again, which could be read only once",
                setting: .replayableBody)
        }
    }
}

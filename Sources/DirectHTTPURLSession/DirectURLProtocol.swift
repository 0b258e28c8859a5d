/// Sends a `URLSession`'s HTTP requests through a `DirectClient`, with its routes, resolvers, SNI and trust.
///
/// A session's configuration holds classes, not objects, so a subclass says which client to use and for which hosts.
///
///     final class API: DirectURLProtocol {
///         static let stored = DirectClient()
///         override class var directClient: DirectClient { stored }
///         override class func takes(host: String) -> Bool { host == "api.example.com" }
///     }
///     let configuration = URLSessionConfiguration.default
///     configuration.protocolClasses = [API.self] + (configuration.protocolClasses ?? [])
///
/// Failures are `URLError`s with the `DirectError` under `NSUnderlyingErrorKey`.
open class DirectURLProtocol: URLProtocol {
    private static let defaultClient = DirectClient()

    /// The client that sends the requests. It is read once per task; return a stored one, since it holds the
    /// connections. Default: a shared client with the default configuration.
    open class var directClient: DirectClient { defaultClient }

    /// Whether tasks that start at `host` are taken. The others go to the session's next protocol. The host is spelled
    /// as in `DirectURL.host`, without a trailing dot. Default: true.
    open class func takes(host: String) -> Bool { true }

    private var thread: ClientThread?
    #if canImport(FoundationNetworking)
        private var link: TaskLink?
    #endif

    /// Takes the URLs whose host passes `takes(host:)`. That includes ws and wss, which then fail: Foundation would
    /// connect without the client's routes and trust.
    public override class func canInit(with request: URLRequest) -> Bool {
        guard let url = request.url, let scheme = url.scheme,
            ["http", "https", "ws", "wss"].contains(scheme.lowercased())
        else { return false }
        // A URL that does not parse is taken and fails, or an odd spelling would escape the client's trust rules.
        guard let host = try? DirectURL("http" + url.absoluteString.dropFirst(scheme.count)).host else { return true }
        return takes(host: host.hasSuffix(".") ? String(host.dropLast()) : host)
    }

    /// Returns the request as it is.
    public override class func canonicalRequest(for request: URLRequest) -> URLRequest { request }

    /// Sends the request. On Linux, Foundation calls this on every `resume()`, not only the first.
    public override func startLoading() {
        #if canImport(FoundationNetworking)
            if let task { return startLoading(task) }
        #endif
        guard thread == nil else { return }
        let thread = ClientThread(self)
        self.thread = thread
        thread.start(
            PublicLoad(request, firstURL: task?.originalRequest?.url, client: Self.directClient, thread: thread))
    }

    /// Ends the exchange. On Linux, Foundation calls this on `suspend()` as well as on `cancel()`.
    public override func stopLoading() {
        thread?.end()
        #if canImport(FoundationNetworking)
            if task?.hasEnded == true { link?.end() }
        #endif
    }

    #if canImport(FoundationNetworking)
        /// Linux's sessions keep too much from the public interface, and trap on parts of it.
        private func startLoading(_ task: URLSessionTask) {
            if let link { return link.catchUp() }
            // Foundation's client traps on a task that has ended.
            guard !task.hasEnded else { return }
            do {
                let link = TaskLink(self, task: task, internals: try TaskInternals(of: task))
                self.link = link
                link.start(try Load(request, link: link, client: Self.directClient, owner: self))
            } catch {
                link?.end()
                client?.urlProtocol(self, didFailWithError: URLError(wrapping: error, url: request.url))
                // Nothing else releases those who wait for a message.
                (task as? URLSessionWebSocketTask)?.cancel()
            }
        }
    #endif
}

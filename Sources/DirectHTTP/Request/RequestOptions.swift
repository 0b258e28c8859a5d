/// Options that are set on the client and may be overridden per request. Nil inherits: a request's from the client,
/// the client's from the default given here.
///
///     configuration.options.connectTimeout = .seconds(3)
///     request.options.redirects = .never
public struct RequestOptions: Sendable {
    // MARK: Bound to the URL's host and port

    // These hold on a redirect to the same host and port, or from http to https on its default ports, and on no other.

    /// The addresses to connect to. No resolver is asked, even if they all fail.
    public var addresses: [IPAddress]? { didSet { inherited.remove(.addresses) } }
    /// The addresses and ports to connect to. They take precedence over ``addresses``, and no resolver is asked.
    public var endpoints: [Endpoint]? { didSet { inherited.remove(.endpoints) } }
    /// The Unix socket to connect to, without a proxy. It takes precedence over ``endpoints`` and ``addresses``. An
    /// https URL still uses TLS.
    public var unixSocketPath: String? { didSet { inherited.remove(.unixSocketPath) } }
    /// The name sent as SNI. Default: the URL's host.
    public var serverName: ServerName? { didSet { inherited.remove(.serverName) } }
    /// The name or address that the certificate must be for. Default: the URL's host.
    public var verifiedName: String? { didSet { inherited.remove(.verifiedName) } }
    /// A trust policy whose requirements add to the client's policy for the name.
    public var trust: TrustPolicy? { didSet { inherited.remove(.trust) } }
    /// The client certificate. A request's identity comes first, then the identity set for the name, then the client's.
    public var identity: ClientIdentity? { didSet { inherited.remove(.identity) } }

    // MARK: Bound to the URL's origin

    /// The credentials to send, unless the request has an `Authorization` header. Default: the user and password in the
    /// URL.
    public var credentials: Credentials? { didSet { inherited.remove(.credentials) } }
    /// A closure that is asked for credentials when the server answers 401.
    public var challengeHandler: AuthenticationChallenge.Handler? { didSet { inherited.remove(.challengeHandler) } }

    // MARK: Off unless set

    /// The jar that stores and supplies cookies. Default: none.
    public var cookieJar: CookieJar?
    /// The cache for responses. Default: none.
    public var cache: ResponseCache?
    /// How the cache is used. Default: `.standard`.
    public var cacheMode: CacheMode?
    /// The rules that choose a proxy. Default: no proxy, whatever the environment says.
    public var proxies: ProxyRules?
    /// The policy for retrying a failed request. Default: none.
    public var retries: RetryPolicy?

    // MARK: Connections

    /// Which versions of HTTP may be used. Default: `.automatic`.
    public var protocols: ProtocolPreference?
    /// Use only addresses of this family. Default: both.
    public var addressFamily: IPAddress.Family?
    /// The local address to connect from. Default: the kernel's choice.
    public var sourceAddress: IPAddress?
    /// The network interface to connect through, such as `eth1`. Default: the kernel's choice.
    public var interface: String?
    /// If false, the request gets a new connection, which is closed afterwards. Default: true.
    public var reusesConnections: Bool?
    /// If false, every new connection makes a full TLS handshake. Default: true.
    public var resumesSessions: Bool?

    // MARK: Time

    // `.unlimited` switches a timeout off, also one that the client has.

    /// The time limit for opening a connection, TLS included. A value that you set also limits the lookup. Default: 10
    /// seconds.
    public var connectTimeout: Duration?
    /// The time limit for waiting behind other requests for a connection. Default: until the queue has not moved for 60
    /// seconds.
    public var queueTimeout: Duration?
    /// The longest silence while waiting on the server. Waiting on your own code does not count. Default: 60 seconds.
    public var silenceTimeout: Duration?
    /// The time limit for one try to get the final response's head, with the lookup, redirects and the upload. It does
    /// not limit the response's body, and starts again for each retry. Default: none.
    public var headTimeout: Duration?
    /// The time limit for one try, from the lookup to the end of the body, redirects included. It starts again for each
    /// retry. Default: none.
    public var attemptTimeout: Duration?
    /// The time limit for the whole call, with all its redirects and retries. Default: none.
    public var totalTimeout: Duration?
    /// How long a body waits for `100 Continue` if the request has `Expect: 100-continue`. Default: 1 second.
    public var continueTimeout: Duration?

    // MARK: The response

    /// Whether and how redirects are followed. Default: `.follow()`.
    public var redirects: RedirectPolicy?
    /// Whether compression is offered and responses are decompressed. Default: true.
    public var decodesContent: Bool?
    /// Whether a body without a length must end with TLS's `close_notify`, which proves that it was not truncated. A
    /// compressed body that decompresses to its proper end is accepted either way. Default: true.
    public var requiresCloseNotify: Bool?

    /// A closure that receives each event of a call. A request's observer is called in addition to the client's.
    public var observer: (@Sendable (ClientEvent) -> Void)? {
        get { boxedObserver?.tell }
        set { boxedObserver = newValue.map(Observer.init) }
    }
    /// A name of yours for the call, such as its route's template. Every event has it, and it is never sent.
    public var label: String?

    // MARK: Limits

    /// The largest body that `send` collects, after decoding. Streams have no limit. Default: 64 MiB.
    public var maxBodyBytes: Int?
    /// The largest head, and the largest trailer section. Default: 256 KiB.
    public var maxHeadBytes: Int?
    /// The most headers in a head, and in a trailer section. Default: 1,000.
    public var maxHeaderFields: Int?
    /// The most 1xx responses before the final response. Default: 32.
    public var maxInterimResponses: Int?
    /// The longest chunk-size line, extensions included. Default: 16 KiB.
    public var maxChunkLineBytes: Int?
    /// The most stacked content codings. Default: 5.
    public var maxContentCodings: Int?
    /// The largest zstd window, rounded down to a power of two. Default: 8 MiB.
    public var maxZstdWindowBytes: Int?

    // MARK: For the command

    /// Sent in place of the URL's path and query. Only a request's own counts.
    package var requestTarget: String?
    /// Whether a chunked body comes with its framing.
    package var keepsChunkFraming: Bool?
    package var maximumTLSVersion: TrustPolicy.TLSVersion?

    /// What is left of `trust` at another host: a name that had to be hidden must not be followed by one in the clear.
    private(set) var echAfterRedirect: ECHPolicy?
    var boxedObserver: Observer?

    /// Options that inherit everything.
    public init() {}

    private struct Bound: OptionSet {
        let rawValue: UInt16

        static let addresses = Bound(rawValue: 1)
        static let serverName = Bound(rawValue: 2)
        static let verifiedName = Bound(rawValue: 4)
        static let trust = Bound(rawValue: 8)
        static let identity = Bound(rawValue: 16)
        static let credentials = Bound(rawValue: 32)
        static let challengeHandler = Bound(rawValue: 64)
        static let endpoints = Bound(rawValue: 128)
        static let unixSocketPath = Bound(rawValue: 256)
        static let all = Bound(rawValue: .max)
    }

    /// The bound options that a redirect brought along, and that its handler has not set since.
    private var inherited: Bound = []

    /// These options, less those that are bound to what `url` does not share with `source`.
    func redirected(from source: DirectURL, to url: DirectURL, by rule: CrossOriginRule) -> RequestOptions {
        var options = self
        options.inherited = .all
        options.dropInherited(from: source, to: url, by: rule)
        options.inherited = .all
        return options
    }

    mutating func dropInherited(from source: DirectURL, to url: DirectURL, by rule: CrossOriginRule) {
        guard url.crossesOrigin(from: source) else { return }
        if !rule.trustsEveryOrigin {
            if inherited.contains(.credentials) { credentials = nil }
            if inherited.contains(.challengeHandler) { challengeHandler = nil }
        }
        guard !url.hasSameHostAndPort(as: source) else { return }
        if inherited.contains(.addresses) { addresses = nil }
        if inherited.contains(.endpoints) { endpoints = nil }
        if inherited.contains(.unixSocketPath) { unixSocketPath = nil }
        if inherited.contains(.serverName) { serverName = nil }
        if inherited.contains(.verifiedName) { verifiedName = nil }
        if inherited.contains(.trust) {
            echAfterRedirect = trust?.ech?.forOtherNames ?? echAfterRedirect
            trust = nil
        }
        if inherited.contains(.identity) { identity = nil }
    }
}

/// What to send as SNI. A string literal is a name.
public struct ServerName: Sendable, Hashable, ExpressibleByStringLiteral {
    let name: String?

    /// Send no SNI.
    public static let omitted = ServerName(name: nil)

    /// Makes the name to send as SNI. The certificate is still verified against the URL's host.
    public init(_ name: String) { self.name = name }

    /// Makes the name to send as SNI from a string literal.
    public init(stringLiteral name: String) { self.name = name }

    private init(name: String?) { self.name = name }
}

extension Duration {
    /// A timeout that never expires.
    ///
    ///     request.options.totalTimeout = .unlimited
    public static var unlimited: Duration { .seconds(Int64.max) }
}

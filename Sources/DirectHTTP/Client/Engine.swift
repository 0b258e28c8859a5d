/// What a running client consists of: its configuration in working form, and the state that its calls share.
final class Engine: Sendable {
    let transport: Transport
    let background = BackgroundTasks()
    let resolvers: ResolverChain
    /// Fulfilled when the client has shut down, which ends every wait that is not on a loop.
    let closed = Promise<Void>()
    /// Counts the bodies that `open` has returned, and the WebSockets, until each has ended.
    let openBodies = Gate()
    /// One for each loop.
    let destinations: [DestinationTable]
    let clock: ClientClock
    let observer: Observer?
    let routes: RouteMap
    let addressFilter: AddressFilter?
    let interceptors: [any Interceptor]
    let attemptInterceptors: [any Interceptor]
    let trust: TrustStore
    let addressOrder: AddressOrder
    let raceDelay: Interval
    let options: CopyOnWrite<RequestOptions>
    /// What `options` ask of a connection.
    let connection: ConnectionOptions
    /// The headers that every request gets, without and with an offer of content codings.
    let plainHeaders: HeaderFields
    let decodingHeaders: HeaderFields

    init(_ configuration: DirectClient.Configuration, trust: TrustStore) throws(DirectError) {
        try configuration.check()
        self.trust = trust
        var options = configuration.options
        // The trust store has it.
        options.trust = nil
        self.options = CopyOnWrite(options)
        // A bad name is the configuration's fault, even if every request overrides it.
        connection = try Settings(client: self.options).connection()

        var headers = HeaderFields()
        headers["User-Agent"] = configuration.userAgent
        try headers.checkForSending()
        plainHeaders = headers
        headers["Accept-Encoding"] = ContentCoding.advertised
        decodingHeaders = headers

        interceptors = configuration.interceptors
        attemptInterceptors = configuration.attemptInterceptors
        addressOrder = configuration.connections.addressOrder
        raceDelay = Interval(configuration.connections.raceDelay)
        routes = configuration.routes
        addressFilter = configuration.addressFilter
        transport = try Transport(
            loopCount: configuration.loopCount, settings: configuration.connections, clock: configuration.clock)
        destinations = transport.workers.map { _ in DestinationTable() }
        clock = configuration.clock
        observer = options.boxedObserver
        resolvers = ResolverChain(
            configuration.resolving, clock: clock, shutdown: closed, warn: configuration.warningHandler
        ) {
            [weak transport] name, gone in
            transport?.retireConnections {
                $0.host.text == name && (gone.contains($1.remote) || gone.contains(Endpoint($1.remote.address)))
            }
        }
    }

    func trustWasReplaced() {
        for table in destinations { table.removeAll() }
        transport.trustWasReplaced()
    }

    func shutdown() async {
        await background.finish(cancelling: true)
        closed.fulfil(with: .success(()))
        await resolvers.save()
        await options.value.cache?.store.finishSweeping()
        await transport.close()
    }
}

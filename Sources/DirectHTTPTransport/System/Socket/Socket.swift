import CDirectSystem
import DirectHTTPCore

/// A non-blocking BSD socket. Its owner closes it.
struct Socket: ByteStream {
    /// Linux does not wait for a Unix socket's server to make room, as it does for TCP. Darwin refuses the connection.
    struct FullBacklog: Error {}

    enum Kind { case stream, datagram }

    let descriptor: Int32
    private let permit: DescriptorBudget.Permit

    /// Starts to connect. The socket becomes writable when that has ended, one way or the other.
    static func connecting(
        to endpoint: Endpoint, kind: Kind = .stream, options: ConnectionOptions, keepAlive: TCPKeepAlive?,
        permit: DescriptorBudget.Permit
    ) throws(DirectError) -> Socket {
        let socket = Socket(descriptor: try open(kind, for: endpoint), permit: permit)
        do throws(DirectError) {
            guard !isAmongSpares(socket.descriptor) else {
                throw SystemError(EMFILE).explained(.connectFailed, "open a socket")
            }
            if endpoint.socketPath == nil {
                if kind == .stream { socket.tune(keepAlive) }
                try socket.bind(options, family: endpoint.address.family)
            }
            try socket.connect(to: endpoint)
        } catch {
            CDirectSystem.close(socket.descriptor)
            throw error
        }
        return socket
    }

    /// Whether the process has so few descriptors left that `connecting` would refuse.
    static var isTableFull: Bool {
        let probe = direct_any_descriptor()
        guard probe >= 0 else { return true }
        CDirectSystem.close(probe)
        return isAmongSpares(probe)
    }

    func watch(for watcher: some Watcher, on loop: EventLoop) throws(SystemError) {
        try loop.watch(descriptor, watcher)
    }

    func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int? {
        try nonBlockingCall { recv(descriptor, buffer.baseAddress, buffer.count, 0) }
    }

    /// On Darwin the mark would hold back `recv` too, and not only the wake-up.
    func setLowWater(_ count: Int) {
        if !Platform.isPortable { set(SO_RCVLOWAT, at: SOL_SOCKET, to: count) }
    }

    /// A dead peer gives an error, never SIGPIPE.
    func send(_ bytes: UnsafeRawBufferPointer) throws(SystemError) -> Int {
        try nonBlockingCall { CDirectSystem.send(descriptor, bytes.baseAddress, bytes.count, direct_MSG_NOSIGNAL) } ?? 0
    }

    /// Fails only on a connection that has broken, which the next read reports.
    func finishSending() { shutdown(descriptor, direct_SHUT_WR) }

    func close(on loop: EventLoop) {
        loop.forget(descriptor)
        CDirectSystem.close(descriptor)
        permit.release()
    }

    var unacknowledgedCount: Int { Int(direct_unacknowledged(descriptor)) }

    var pendingError: SystemError? {
        var number: Int32 = 0
        var length = socklen_t(MemoryLayout.size(ofValue: number))
        getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &number, &length)
        return number == 0 ? nil : SystemError(number)
    }

    var localEndpoint: Endpoint? {
        var storage = sockaddr_storage()
        var length = socklen_t(MemoryLayout.size(ofValue: storage))
        return withUnsafeMutablePointer(to: &storage) { storage in
            storage.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                getsockname(descriptor, $0, &length) == 0 ? Endpoint($0) : nil
            }
        }
    }

    private static func open(_ kind: Kind, for endpoint: Endpoint) throws(DirectError) -> Int32 {
        let type = kind == .stream ? direct_SOCK_STREAM : direct_SOCK_DGRAM
        return try attempt("open a socket") {
            #if os(Linux)
                if !Platform.isPortable { return socket(endpoint.socketDomain, type | direct_SOCKET_FLAGS, 0) }
            #endif
            return direct_portable_socket(endpoint.socketDomain, type)
        }
    }

    /// Sockets leave this many to the host, and to Dispatch, whose timers stop or trap without any.
    static var spareDescriptors: Int { (Int(getdtablesize()) / 14).clamped(to: 8...72) }

    /// The kernel hands out the lowest free number, so a high one means that all below it are taken.
    private static func isAmongSpares(_ descriptor: Int32) -> Bool {
        Int(getdtablesize() - descriptor) <= spareDescriptors
    }

    /// Connecting a datagram socket sends nothing, and takes no TCP port.
    private static func hasSourceAddress(for endpoint: Endpoint) -> Bool {
        guard let probe = try? open(.datagram, for: endpoint) else { return false }
        defer { CDirectSystem.close(probe) }
        return endpoint.withSocketAddress { CDirectSystem.connect(probe, $0, $1) } == 0
    }

    private func connect(to endpoint: Endpoint) throws(DirectError) {
        let number = endpoint.withSocketAddress { CDirectSystem.connect(descriptor, $0, $1) == 0 ? 0 : direct_errno() }
        guard number != 0, number != EINPROGRESS, number != EINTR else { return }
        guard number != EAGAIN || endpoint.socketPath == nil else {
            throw DirectError(.connectFailed, "the socket's backlog is full", underlyingError: FullBacklog())
        }
        // For IPv6 the same number also means that this machine has no address of that family.
        let isOutOfPorts =
            number == EADDRNOTAVAIL && (endpoint.address.family == .ipv4 || Self.hasSourceAddress(for: endpoint))
        throw isOutOfPorts
            ? SystemError(EADDRINUSE).explained(.connectFailed, "find a free local port")
            : SystemError(number).explained(.connectFailed, "connect")
    }

    private func tune(_ keepAlive: TCPKeepAlive?) {
        set(TCP_NODELAY, at: direct_IPPROTO_TCP, to: 1)
        guard let keepAlive else { return }
        func seconds(_ duration: Duration) -> Int { Int(Interval(duration).nanoseconds / 1_000_000_000) }
        set(SO_KEEPALIVE, at: SOL_SOCKET, to: 1)
        set(direct_TCP_KEEPIDLE, at: direct_IPPROTO_TCP, to: seconds(keepAlive.idle).clamped(to: 1...32767))
        set(TCP_KEEPINTVL, at: direct_IPPROTO_TCP, to: seconds(keepAlive.interval).clamped(to: 1...32767))
        set(TCP_KEEPCNT, at: direct_IPPROTO_TCP, to: keepAlive.count.clamped(to: 1...127))
    }

    private func bind(_ options: ConnectionOptions, family: IPAddress.Family) throws(DirectError) {
        if let name = options.interface {
            // The kernel would cut a long name short and take an empty one for "any".
            guard (1..<Int(IF_NAMESIZE)).contains(name.utf8.count), !name.utf8.contains(0) else {
                throw DirectError(.bindFailed, "\(name.quoted) cannot be the name of an interface")
            }
            try Self.attempt("use the interface \(name.quoted)", .bindFailed) {
                direct_bind_interface(descriptor, name, family == .ipv6)
            }
        }
        guard let source = options.sourceAddress else { return }
        guard source.family == family else {
            throw DirectError(.bindFailed, "the source address \(source) is of the other IP version")
        }
        #if os(Linux)
            // Lets `connect` pick the port, so that one port can serve several destinations.
            if !Platform.isPortable { set(IP_BIND_ADDRESS_NO_PORT, at: SOL_IP, to: 1) }
        #endif
        try Self.attempt("use the source address \(source)", .bindFailed) {
            Endpoint(address: source, port: 0).withSocketAddress { CDirectSystem.bind(descriptor, $0, $1) }
        }
    }

    /// For options that a connection works without.
    func set(_ option: Int32, at level: Int32, to value: Int) {
        direct_set_option(descriptor, level, option, Int32(value))
    }

    @discardableResult private static func attempt(
        _ action: @autoclosure () -> String, _ code: DirectError.Code = .connectFailed, _ call: () -> Int32
    ) throws(DirectError) -> Int32 {
        do { return try systemCall(call) } catch { throw error.explained(code, action()) }
    }
}

import DirectHTTP
import Foundation

extension IPAddress {
    static let loopback = try! IPAddress("127.0.0.1")
    static let loopback6 = try! IPAddress("::1")

    /// 127.0.0.`last`, which is loopback too.
    static func loopback(_ last: UInt8) -> IPAddress { IPAddress(bytes: [127, 0, 0, last])! }
}

/// A blocking socket that gives up after `testTimeout`.
final class TestSocket: Sendable {
    let descriptor: Int32

    init(descriptor: Int32) throws {
        guard descriptor >= 0 else { throw POSIXError(POSIXErrorCode(rawValue: errno) ?? .EIO) }
        self.descriptor = descriptor
        set(SO_RCVTIMEO, timeval(tv_sec: Int(testTimeout), tv_usec: 0))
        set(SO_SNDTIMEO, timeval(tv_sec: Int(testTimeout), tv_usec: 0))
        set(TCP_NODELAY, Int32(1), level: Int32(IPPROTO_TCP))
        #if !os(Linux)
            set(SO_NOSIGPIPE, Int32(1))
        #endif
    }

    private convenience init(domain: Int32, kind: SocketKind) throws {
        #if os(Linux)
            try self.init(descriptor: socket(domain, Int32(kind.rawValue | SOCK_CLOEXEC.rawValue), 0))
        #else
            try self.init(descriptor: socket(domain, kind, 0))
        #endif
    }

    convenience init(family: IPAddress.Family, kind: SocketKind = SOCK_STREAM) throws {
        try self.init(domain: family == .ipv4 ? AF_INET : AF_INET6, kind: kind)
    }

    /// Until it listens, it refuses connections on Linux, and keeps its port from being taken.
    convenience init(boundTo address: IPAddress, port: UInt16 = 0, kind: SocketKind = SOCK_STREAM) throws {
        try self.init(family: address.family, kind: kind)
        // A chosen port may linger from an earlier run, or as `freePort`'s probe in a child that is being spawned.
        if port != 0, kind == SOCK_STREAM { set(SO_REUSEADDR, Int32(1)) }
        guard Endpoint(address: address, port: port).withSocketAddress({ bind(descriptor, $0, $1) }) == 0 else {
            throw POSIXError(.EADDRINUSE)
        }
    }

    convenience init(boundToPath path: String) throws {
        try self.init(domain: AF_UNIX, kind: SOCK_STREAM)
        guard Endpoint(socketPath: path).withSocketAddress({ bind(descriptor, $0, $1) }) == 0 else {
            throw POSIXError(.EADDRINUSE)
        }
    }

    convenience init(connectedTo endpoint: Endpoint) throws {
        try self.init(family: endpoint.address.family)
        guard endpoint.withSocketAddress({ connect(descriptor, $0, $1) }) == 0 else { throw POSIXError(.ECONNREFUSED) }
    }

    /// A UDP socket whose port a TCP server can take too. One that the kernel chose may be some connection's.
    static func datagramsOnFreePort() throws -> TestSocket {
        while true {
            do { return try TestSocket(boundTo: .loopback, port: freePort(), kind: SOCK_DGRAM) } catch {
                guard (error as? POSIXError)?.code == .EADDRINUSE else { throw error }
            }
        }
    }

    deinit { close(descriptor) }

    var local: Endpoint { Self.endpoint(of: descriptor, getsockname)! }
    var remote: Endpoint? { Self.endpoint(of: descriptor, getpeername) }

    func set<Value: BitwiseCopyable>(_ option: Int32, _ value: Value, level: Int32 = SOL_SOCKET) {
        _ = withUnsafeBytes(of: value) { setsockopt(descriptor, level, option, $0.baseAddress, socklen_t($0.count)) }
    }

    /// Empty at the end, or after an error.
    func receive() -> [UInt8] {
        [UInt8](unsafeUninitializedCapacity: 64 << 10) { buffer, count in
            repeat { count = recv(descriptor, buffer.baseAddress, buffer.count, 0) } while count < 0 && errno == EINTR
            count = max(0, count)
        }
    }

    func send(_ bytes: [UInt8]) throws {
        var rest = bytes[...]
        while !rest.isEmpty {
            let count = rest.withUnsafeBytes {
                sendto(descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL), nil, 0)
            }
            guard count > 0 || errno == EINTR else { throw POSIXError(.EPIPE) }
            rest = rest.dropFirst(max(0, count))
        }
    }

    /// False if the peer has stopped reading, as far as half a second can tell.
    func becomesWritable() -> Bool {
        var request = pollfd(fd: descriptor, events: Int16(POLLOUT), revents: 0)
        return poll(&request, 1, 500) == 1
    }

    #if os(Linux)
        func shutDown(_ how: Int = SHUT_RDWR) { shutdown(descriptor, Int32(how)) }

        /// Sends RST at once, which is what connecting to no address does.
        func reset() {
            var nowhere = sockaddr()
            connect(descriptor, &nowhere, socklen_t(MemoryLayout<sockaddr>.size))
        }

        /// Holds back what is written, so that it leaves together.
        func cork(_ isOn: Bool) { set(TCP_CORK, Int32(isOn ? 1 : 0), level: Int32(IPPROTO_TCP)) }
    #else
        /// Only closing wakes a thread that waits on a socket without a peer.
        func shutDown(_ how: Int32 = SHUT_RDWR) {
            if shutdown(descriptor, how) != 0, how == SHUT_RDWR { closeKeepingNumber() }
        }

        func reset() {
            set(SO_LINGER, linger(l_onoff: 1, l_linger: 0))
            closeKeepingNumber()
        }

        func cork(_ isOn: Bool) { set(TCP_NOPUSH, Int32(isOn ? 1 : 0), level: IPPROTO_TCP) }

        private func closeKeepingNumber() {
            let nothing = open("/dev/null", O_RDONLY)
            dup2(nothing, descriptor)
            close(nothing)
        }
    #endif

    static func endpoint(
        of descriptor: Int32, _ get: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32
    ) -> Endpoint? {
        var (storage, length) = (sockaddr_storage(), socklen_t(MemoryLayout<sockaddr_storage>.size))
        return withUnsafeMutablePointer(to: &storage) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                get(descriptor, $0, &length) == 0 ? Endpoint($0) : nil
            }
        }
    }
}

/// A port that is free on every loopback address, for tests that serve one port on several. It is below the range
/// that the kernel hands out by itself, so nothing takes it meanwhile.
func freePort() -> UInt16 {
    while true {
        let port = nextPort.update { port in
            port = port >= 32_000 ? 10_000 : port + 1
            return port
        }
        if (try? TestSocket(boundTo: .loopback, port: port)) != nil { return port }
    }
}

private let nextPort = Watched(UInt16.random(in: 10_000..<32_000))

/// Drops every SYN: a listener whose queue is full and that never accepts. On Darwin, a socket that is only bound.
final class BlackHole: Sendable {
    let endpoint: Endpoint
    private let sockets: [TestSocket]

    init(address: IPAddress = .loopback, port: UInt16 = 0) throws {
        let listener = try TestSocket(boundTo: address, port: port)
        endpoint = listener.local
        if isLinux { listen(listener.descriptor, 0) }
        sockets = isLinux ? [listener, try TestSocket(connectedTo: endpoint)] : [listener]
    }
}

/// Accepts connections and gives each a thread. Dropping it ends them all.
final class Listener: Sendable {
    let endpoint: Endpoint
    let accepted = Watched(0)
    /// The connections whose handler has not returned, by their number.
    let open = Watched<[Int: TestSocket]>([:])
    private let socket: TestSocket

    init(
        address: IPAddress = .loopback, port: UInt16 = 0, socketPath: String? = nil,
        handle: @escaping @Sendable (TestSocket, _ number: Int) throws -> Void
    ) throws {
        socket = try socketPath.map(TestSocket.init(boundToPath:)) ?? TestSocket(boundTo: address, port: port)
        endpoint = socketPath.map(Endpoint.init(socketPath:)) ?? socket.local
        // A Unix socket's is short, so that tests meet it full.
        listen(socket.descriptor, socketPath == nil ? 1024 : 1)
        Thread.detachNewThread { [socket, accepted, open] in
            // For this thread and those it starts. The process keeps SIGPIPE's default action.
            var signals = sigset_t()
            sigaddset(&signals, SIGPIPE)
            pthread_sigmask(SIG_BLOCK, &signals, nil)
            while true {
                let descriptor = acceptWithoutInheritance(socket.descriptor)
                if descriptor < 0, [EAGAIN, EINTR, ECONNABORTED].contains(errno) { continue }
                guard let connection = try? TestSocket(descriptor: descriptor) else { return }
                let number = accepted.value
                open.update { $0[number] = connection }
                accepted.update { $0 += 1 }
                Thread.detachNewThread {
                    try? handle(connection, number)
                    connection.shutDown(SHUT_WR)
                    open.update { $0[number] = nil }
                }
            }
        }
    }

    deinit { stop() }

    func stop() {
        socket.shutDown()
        for connection in open.value.values { connection.shutDown() }
    }
}

private func acceptWithoutInheritance(_ descriptor: Int32) -> Int32 {
    let accepted = accept(descriptor, nil, nil)
    if accepted >= 0 { _ = fcntl(accepted, F_SETFD, FD_CLOEXEC) }
    return accepted
}

extension Endpoint {
    /// Port 1 of 127.0.0.`last`, for rules that open no socket.
    static func loopback(_ last: UInt8) -> Endpoint { Endpoint(address: .loopback(last), port: 1) }
}

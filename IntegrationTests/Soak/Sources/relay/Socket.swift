import Glibc

/// A blocking socket, which its owner closes. A `host` is the last byte of an address in 127.0.0.0/24.
struct Socket {
    let descriptor: Int32

    private init(_ descriptor: Int32) { self.descriptor = Self.check(descriptor, "open a socket") }

    private init(family: Int32, type: __socket_type = SOCK_STREAM) {
        self.init(socket(family, Int32(type.rawValue), 0))
    }

    init(boundTo host: UInt8, port: UInt16, type: __socket_type = SOCK_STREAM) {
        self.init(family: AF_INET, type: type)
        Self.check(call(bind, with: Self.address(host, port)), "bind")
    }

    init(connectedTo host: UInt8, port: UInt16, type: __socket_type = SOCK_STREAM) {
        self.init(family: AF_INET, type: type)
        Self.check(call(connect, with: Self.address(host, port)), "connect")
    }

    init?(connectedTo path: String) {
        self.init(family: AF_UNIX)
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
        guard call(connect, with: address) == 0 else {
            close(descriptor)
            return nil
        }
    }

    var port: UInt16 {
        var address = sockaddr()
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        getsockname(descriptor, &address, &length)
        return unsafeBitCast(address, to: sockaddr_in.self).sin_port.bigEndian
    }

    func accept() -> Socket {
        let accepted = Socket(Glibc.accept(descriptor, nil, nil))
        var isOn: Int32 = 1
        setsockopt(accepted.descriptor, Int32(IPPROTO_TCP), TCP_NODELAY, &isOn, 4)
        return accepted
    }

    /// False if the peer has gone.
    func send(_ bytes: Slice<UnsafeMutableRawBufferPointer>) -> Bool {
        let start = UnsafeRawBufferPointer(rebasing: bytes).baseAddress
        return bytes.isEmpty || Glibc.send(descriptor, start, bytes.count, Int32(MSG_NOSIGNAL)) == bytes.count
    }

    func send(_ bytes: Slice<UnsafeMutableRawBufferPointer>, to peer: sockaddr_in) {
        let start = UnsafeRawBufferPointer(rebasing: bytes).baseAddress
        _ = call({ Int32(sendto($0, start, bytes.count, 0, $1, $2)) }, with: peer)
    }

    /// Does not block: nil if no datagram has come.
    func receiveDatagram(into buffer: UnsafeMutableRawBufferPointer)
        -> (bytes: Slice<UnsafeMutableRawBufferPointer>, sender: sockaddr_in)?
    {
        var address = sockaddr()
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        let count = recvfrom(descriptor, buffer.baseAddress, buffer.count, Int32(MSG_DONTWAIT), &address, &length)
        return count < 0 ? nil : (buffer[..<count], unsafeBitCast(address, to: sockaddr_in.self))
    }

    func shutDown(_ how: Int) { shutdown(descriptor, Int32(how)) }

    /// Sends RST at once and wakes whoever is blocked on the socket, which is what connecting to no address does.
    func reset() { _ = call(connect, with: sockaddr()) }

    private func call<Address>(_ function: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32, with address: Address)
        -> Int32
    {
        withUnsafeBytes(of: address) {
            function(descriptor, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
    }

    private static func address(_ host: UInt8, _ port: UInt16) -> sockaddr_in {
        var address = sockaddr_in()
        address.sin_family = sa_family_t(AF_INET)
        address.sin_port = port.bigEndian
        address.sin_addr.s_addr = (127 << 24 | UInt32(host)).bigEndian
        return address
    }

    @discardableResult private static func check(_ result: Int32, _ action: String) -> Int32 {
        guard result >= 0 else { fatalError("The relay could not \(action): \(String(cString: strerror(errno)))") }
        return result
    }
}

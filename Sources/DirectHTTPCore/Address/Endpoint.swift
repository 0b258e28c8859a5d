/// One end of a connection: an address and a port, or a Unix socket.
///
///     request.options.endpoints = [try Endpoint("10.0.0.7:31001"), try Endpoint("10.0.0.7:31002")]
public struct Endpoint: Sendable, Hashable, CustomStringConvertible {
    /// The IP address. For a Unix socket it is 0.0.0.0.
    public let address: IPAddress
    /// The TCP or UDP port. In an endpoint to connect to, zero stands for the URL's.
    public let port: UInt16
    /// The path, if this is a Unix socket.
    public let socketPath: String?

    /// Pairs an address with a port.
    public init(address: IPAddress, port: UInt16) {
        self.address = address
        self.port = port
        socketPath = nil
    }

    /// Parses `address:port`, with an IPv6 address in brackets.
    public init(_ text: String) throws(DirectError) {
        guard let colon = text.lastIndex(of: ":"), let address = IPAddress(parsing: String(text[..<colon])),
            address.family == .ipv4 || text.hasPrefix("["),
            let port = text[colon...].utf8.dropFirst().decimalValue.flatMap(UInt16.init(exactly:)), port > 0
        else { throw DirectError(.invalidAddress, "\(text.quoted) is not an IP address with a port") }
        self.init(address: address, port: port)
    }

    package init(socketPath: String) {
        address = IPAddress(family: .ipv4, bits: 0)
        port = 0
        self.socketPath = socketPath
    }

    /// On whatever port the URL has.
    package init(_ address: IPAddress) { self.init(address: address, port: 0) }

    package func defaulting(toPort other: UInt16) -> Endpoint {
        port == 0 ? Endpoint(address: address, port: other) : self
    }

    /// `address:port` with an IPv6 address in brackets, the address alone without a port, or `unix:` and the path.
    public var description: String {
        socketPath.map { "unix:\($0.printable)" } ?? (port == 0 ? "\(address)" : "\(address.hostText):\(port)")
    }
}

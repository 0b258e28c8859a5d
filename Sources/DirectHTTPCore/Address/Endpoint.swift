/// One end of a connection.
public struct Endpoint: Sendable, Hashable, CustomStringConvertible {
    /// The IP address.
    public let address: IPAddress
    /// The TCP or UDP port.
    public let port: UInt16

    /// Pairs an address with a port.
    public init(address: IPAddress, port: UInt16) {
        self.address = address
        self.port = port
    }

    /// `address:port`, with an IPv6 address in brackets.
    public var description: String { "\(address.hostText):\(port)" }
}

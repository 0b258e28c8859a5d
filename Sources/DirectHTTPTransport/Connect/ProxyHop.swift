import DirectHTTPCore

/// How a connection uses its proxy.
package struct ProxyHop: Sendable, Hashable {
    package enum Purpose: Sendable, Hashable {
        /// The peers that race are the server's, each through a tunnel of its own.
        case tunnelToAddress
        /// The peers that race are the proxy's.
        case tunnelToName(Host, port: UInt16)
        /// No tunnel: the proxy reads each request and passes it on.
        case forward
    }

    package let proxy: Proxy
    package var purpose: Purpose
    /// The proxy as a TLS server. Nil if it is reached in cleartext.
    package let origin: Origin?

    package init(_ proxy: Proxy, origin: Origin?, purpose: Purpose) {
        self.proxy = proxy
        self.origin = origin
        self.purpose = purpose
    }

    func handshake(for peer: Endpoint) -> TunnelHandshake? {
        switch purpose {
        case .tunnelToAddress: TunnelHandshake(through: proxy, to: Host(peer.address), port: peer.port)
        case .tunnelToName(let host, let port): TunnelHandshake(through: proxy, to: host, port: port)
        case .forward: nil
        }
    }
}

import DirectHTTPCore

/// How a connection uses its proxy. A class, so that an origin without one stays small.
package final class ProxyHop: Sendable, Equatable {
    package enum Purpose: Sendable, Equatable {
        /// The addresses that race are the server's, each through a tunnel of its own.
        case tunnelToAddress
        /// The addresses that race are the proxy's.
        case tunnelToName(Host, port: UInt16)
        /// No tunnel: the proxy reads each request and passes it on.
        case forward
    }

    let proxy: Proxy
    let purpose: Purpose

    package init(_ proxy: Proxy, purpose: Purpose) {
        self.proxy = proxy
        self.purpose = purpose
    }

    func handshake(for endpoint: Endpoint) -> TunnelHandshake? {
        switch purpose {
        case .tunnelToAddress: TunnelHandshake(through: proxy, to: Host(endpoint.address), port: endpoint.port)
        case .tunnelToName(let host, let port): TunnelHandshake(through: proxy, to: host, port: port)
        case .forward: nil
        }
    }

    package static func == (left: ProxyHop, right: ProxyHop) -> Bool {
        left.proxy == right.proxy && left.purpose == right.purpose
    }
}

@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: a proxy's URL, headers for it, a `no_proxy` list, the server's name, then all that the proxy sends.
enum ProxyTarget: FuzzTarget {
    private struct Tunnel: Equatable {
        var sent: [[UInt8]] = []
        /// What came through the tunnel. Nil while it is not established.
        var tunnelled: [UInt8]?
    }

    static func run(_ input: inout Input) {
        let text = input.text()
        let headers = HeaderFields(lines: input.field())
        let list = input.text()
        guard let proxy = attempt({ try Proxy(parsing: text, headerFields: headers, idna: IDNA.toASCII) }).value,
            let host = try? Host(name: input.text(), idna: IDNA.toASCII)
        else { return }
        let described = try? Proxy(parsing: proxy.description, headerFields: [:], idna: IDNA.toASCII)
        require(
            described?.host == proxy.host && described?.port == proxy.port && described?.kind == proxy.kind,
            "a description is the proxy")
        require(described?.password == [], "a description has no password")
        let url = DirectURL(DirectURL.Parts(isSecure: true, host: host, port: 443))
        if ProxyBypass(list, idna: IDNA.toASCII).covers(url.parsedHost, port: url.port) {
            require(
                ProxyBypass("?, \(list)", idna: IDNA.toASCII).covers(url.parsedHost, port: url.port),
                "junk does not spoil a bypass list")
        }

        let handshake = TunnelHandshake(through: proxy, to: host, port: 443)
        let bytes = input.rest()
        if proxy.kind.speaksHTTP {
            let request = StrictRequest(handshake.opening)
            require(request.rest.isEmpty && request.target == "\(host.text):443", "the opening is one CONNECT")
        }
        let outcome = run(handshake, on: [bytes])
        for pieces in bytes.splits { requireEqual(run(handshake, on: pieces), outcome, "the split does not matter") }
        require(outcome.refusal?.code ?? .proxyFailed == .proxyFailed, "a failure is the proxy's")
        guard let tunnel = outcome.value, let tunnelled = tunnel.tunnelled else { return }

        let reply = Array(bytes.dropLast(tunnelled.count))
        requireEqual(reply + tunnelled, bytes, "what follows the reply is handed on")
        require(run(handshake, on: [reply.dropLast()]).value?.tunnelled == nil, "a cut reply opens no tunnel")
        if proxy.kind.speaksHTTP {
            require(ParsedResponse([reply], answeringHead: true).head?.status.isSuccessful == true, "only 2xx opens")
        } else {
            require(reply[2 * tunnel.sent.count + 1] == 0, "only success opens")
            require(tunnel.sent.last?.suffix(2).bigEndianValue == 443, "the request ends in the port")
        }
    }

    private static func run(_ handshake: TunnelHandshake, on pieces: [[UInt8]]) -> Result<Tunnel, Refusal> {
        attempt {
            var handshake = handshake
            var tunnel = Tunnel()
            var unread = [UInt8]()
            var isOpen = false
            for piece in pieces {
                unread += piece
                while !isOpen, case let step = try handshake.receive(&unread), step != .needsInput {
                    if case .send(let bytes) = step { tunnel.sent.append(bytes) } else { isOpen = true }
                }
            }
            if isOpen { tunnel.tunnelled = unread }
            return tunnel
        }
    }
}

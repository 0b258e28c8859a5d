/// Asks a proxy for a tunnel: HTTP's CONNECT (RFC 9110, section 9.3.6) or SOCKS5 (RFC 1928 and 1929).
///
/// Send `opening`, then hand over what arrives until the step is `.established`.
package struct TunnelHandshake {
    package enum Step: Equatable {
        case needsInput
        case send([UInt8])
        /// What is left of the input came through the tunnel.
        case established
    }

    private enum State {
        case httpReply(ResponseParser)
        case socksMethod, socksLogin, socksReply
    }

    private let proxy: Proxy
    private let host: Host
    private let port: UInt16
    private var state: State
    /// What an HTTP proxy answered, once it has.
    package private(set) var status: Int?
    /// Whether the proxy's rules have refused a tunnel to an address.
    package private(set) var isAddressRefused = false

    package init(through proxy: Proxy, to host: Host, port: UInt16) {
        self.proxy = proxy
        self.host = host
        self.port = port
        // Like an answer to HEAD, a successful one to CONNECT has no body whatever its headers say.
        state =
            proxy.kind.speaksHTTP
            ? .httpReply(ResponseParser(answeringHead: true, limits: ResponseLimits())) : .socksMethod
    }

    package var opening: [UInt8] {
        guard proxy.kind.speaksHTTP else { return proxy.user.isEmpty ? [5, 1, 0] : [5, 2, 0, 2] }
        var head = Array("CONNECT \(target) HTTP/1.1\r\nHost: \(target)\r\n".utf8)
        for header in proxy.headers {
            head += "\(header.name): ".utf8
            head += header.bytes
            head += "\r\n".utf8
        }
        return head + "\r\n".utf8
    }

    package mutating func receive(_ input: inout [UInt8]) throws(DirectError) -> Step {
        if case .httpReply(let parser) = state { return try readHTTPReply(&input, with: parser) }
        guard input.count >= 2 else { return .needsInput }
        switch (state, input[0], input[1]) {
        case (.socksMethod, 5, 0), (.socksLogin, _, 0):
            input.removeFirst(2)
            state = .socksReply
            return .send(try socksRequest())
        case (.socksMethod, 5, 2) where !proxy.user.isEmpty:
            input.removeFirst(2)
            state = .socksLogin
            return .send([1, UInt8(proxy.user.count)] + proxy.user + [UInt8(proxy.password.count)] + proxy.password)
        case (.socksMethod, 5, _):
            let offered = proxy.user.isEmpty ? "without authentication" : "with a password or without"
            throw failure(
                "does not admit this client \(offered)",
                advice:
                    "It may need \(proxy.user.isEmpty ? "a user and password in its URL" : "another method"), or allow only some client addresses."
            )
        case (.socksLogin, _, _):
            throw refusedCredentials
        case (.socksReply, 5, 0):
            guard input.count >= 5 else { return .needsInput }
            guard let addressSize = [1: 4, 3: 1 + Int(input[4]), 4: 16][input[3]] else {
                throw failure("does not speak SOCKS5")
            }
            guard input.count >= 6 + addressSize else { return .needsInput }
            input.removeFirst(6 + addressSize)
            return .established
        case (.socksReply, 5, let code):
            throw refusal(
                "could not reach \(target): \(Self.socksCauses[code] ?? "error \(code)")",
                isByRule: code == 2 || code == 8)
        default:
            throw failure("does not speak SOCKS5")
        }
    }

    private static let socksCauses: [UInt8: String] = [
        1: "general failure", 2: "not allowed", 3: "network unreachable", 4: "host unreachable",
        5: "connection refused", 6: "timed out", 7: "command not supported", 8: "address type not supported",
    ]

    private var target: String { "\(host.text):\(port)" }

    private func socksRequest() throws(DirectError) -> [UInt8] {
        guard host.text.utf8.count <= 255 else { throw failure("cannot be given a name over 255 bytes") }
        var request: [UInt8] = [5, 1, 0]
        if let address = host.address {
            request.append(address.family == .ipv4 ? 1 : 4)
            request += address.bytes
        } else {
            request += [3, UInt8(host.text.utf8.count)]
            request += host.text.utf8
        }
        return request + port.bigEndianBytes(2)
    }

    private mutating func readHTTPReply(_ input: inout [UInt8], with parser: ResponseParser) throws(DirectError) -> Step
    {
        var parser = parser
        let status: ResponseStatus?
        let unread: Int
        do {
            (status, unread) = try input.withUnsafeBufferPointer { bytes throws(DirectError) in
                var bytes = UnsafeRawBufferPointer(bytes)
                while let event = try parser.next(from: &bytes) {
                    if case .head(let head) = event { return (head.status, bytes.count) }
                }
                return (nil, 0)
            }
        } catch {
            throw failure("sent an invalid reply: \(error.reason)")
        }
        input.removeFirst(input.count - unread)
        state = .httpReply(parser)
        guard let status else { return .needsInput }
        self.status = status.code
        guard status.code != 407 else { throw refusedCredentials }
        guard status.isSuccessful else {
            throw refusal("answered \(status) to a tunnel to \(target)", isByRule: status.code / 100 == 4)
        }
        return .established
    }

    private var refusedCredentials: DirectError {
        failure(
            proxy.user.isEmpty ? "requires authentication" : "refused the credentials",
            advice: "Put the user and password in the proxy's URL.")
    }

    /// Many proxies' rules know only names.
    private mutating func refusal(_ predicate: String, isByRule: Bool) -> DirectError {
        guard isByRule, host.address != nil else { return failure(predicate) }
        isAddressRefused = true
        return failure(
            predicate, advice: "It may allow tunnels only to names. If so, give no address and set no address filter."
        )
    }

    private func failure(_ predicate: String, advice: String? = nil) -> DirectError {
        DirectError(.proxyFailed, "the proxy \(proxy) \(predicate)", advice: advice)
    }
}

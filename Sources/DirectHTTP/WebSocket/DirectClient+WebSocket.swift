extension DirectClient {
    /// Opens a WebSocket. The handshake is a call like any other, with the request's routes, trust, cookies and
    /// credentials. Its timeouts end when the socket is open.
    ///
    ///     let socket = try await client.openWebSocket(DirectRequest(url: "wss://api.example.com/feed"))
    ///
    /// A refusal is the error `unexpectedStatus`, which keeps the response.
    public func openWebSocket(_ request: DirectRequest, options: DirectWebSocket.Options = .init()) async throws
        -> DirectWebSocket
    {
        let request = try handshake(for: request, options: options)
        let (response, accepted) = try await withCall(.webSocket, request) { call, engine in
            (try await call.open(request, in: engine), call.acceptedHandshake)
        }
        do {
            guard let (head, exchange) = accepted, head.status == response.status else { throw response.head.refusal }
            let terms: WebSocketTerms
            do { terms = try exchange.terms(of: head) } catch {
                // What follows this head is no body to wait for.
                response.close()
                throw response.head.explain(error)
            }
            return DirectWebSocket(over: exchange, terms: terms, response: response, options: options)
        } catch {
            let error = await response.body.adding(to: error, after: response.head)
            response.close()
            throw error
        }
    }

    private func handshake(for request: DirectRequest, options: DirectWebSocket.Options)
        throws(DirectError) -> DirectRequest
    {
        guard options.subprotocols.allSatisfy({ !$0.isEmpty && $0.utf8.allSatisfy(\.isToken) }) else {
            throw DirectError(.invalidRequest, "a subprotocol's name must be one token")
        }
        var request = request
        request.headerFields["Sec-WebSocket-Version"] = "13"
        request.headerFields["Sec-WebSocket-Extensions"] = options.offersCompression ? WebSocketTerms.deflateOffer : nil
        if !options.subprotocols.isEmpty {
            request.headerFields["Sec-WebSocket-Protocol"] = options.subprotocols.joined(separator: ", ")
        }
        return request
    }
}

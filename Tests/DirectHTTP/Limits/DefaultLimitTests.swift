import Testing

@testable import DirectHTTP

/// Each default limit admits its own value and refuses the next, with an error that names the setting.
@Suite(.takesTurns) struct DefaultLimitTests {
    @Test(arguments: Wire.allCases) func headsAndTrailers(wire: Wire) async {
        await #expect(processExitsWith: .success) { [wire = wire.rawValue as String] in
            Caps.applyToThisProcess()
            let wire = Wire(rawValue: wire)!
            // HTTP/1 also counts its status line, `Transfer-Encoding` and the empty line.
            let (headBytes, headFields, trailerBytes) = wire == .http1 ? (51, 1, 2) : (0, 0, 0)
            try await expectLimit(256 << 10, named: "maxHeadBytes", over: wire) {
                try $0.send(head: headers(8, ofSize: $2 - headBytes), to: $1)
            }
            try await expectLimit(256 << 10, named: "maxHeadBytes", over: wire) {
                try $0.send(trailers: headers(8, ofSize: $2 - trailerBytes), to: $1)
            }
            try await expectLimit(1000, named: "maxHeaderFields", over: wire) {
                try $0.send(head: headers($2 - headFields, ofSize: 10_000), to: $1)
            }
            try await expectLimit(1000, named: "maxHeaderFields", over: wire) {
                try $0.send(trailers: headers($2, ofSize: 10_000), to: $1)
            }
        }
    }

    @Test(arguments: Wire.allCases) func stepsOnTheWayToABody(wire: Wire) async {
        await #expect(processExitsWith: .success) { [wire = wire.rawValue as String] in
            Caps.applyToThisProcess()
            let wire = Wire(rawValue: wire)!
            try await expectLimit(32, named: "maxInterimResponses", over: wire) { peer, request, count in
                for _ in 0..<count { try peer.sendHead(103, to: request) }
                try peer.send(Answer(), to: request)
            }
            try await expectLimit(20, named: "options.redirects", over: wire) { peer, request, count in
                try peer.send(count == 0 ? Answer() : .redirect(to: "/\(count - 1)"), to: request)
            }
            try await expectLimit(5, named: "maxContentCodings", over: wire) { peer, request, count in
                let codings = repeatElement("gzip", count: count)
                let body = codings.reduce([UInt8]()) { body, _ in body.gzipped }
                try peer.send(
                    Answer(headers: ["Content-Encoding": codings.joined(separator: ",")], body: body), to: request)
            }
            #if Zstd
                try await expectLimit(8, named: "maxZstdWindowBytes", over: wire) { peer, request, mebibytes in
                    let body = Zeros.zstd(mebibytes: 1, windowEighths: UInt8(mebibytes - 8))
                    try peer.send(Answer(headers: ["Content-Encoding": "zstd"], body: body), to: request)
                }
            #endif
            guard wire == .http1 else { return }
            try await expectLimit(16 << 10, named: "maxChunkLineBytes", over: wire) { peer, request, size in
                try peer.sendHead(to: request)
                try peer.write("1;\(String(repeating: "x", count: size - 4))\r\na\r\n")
                try peer.finish(request)
            }
        }
    }

    @Test(arguments: Wire.allCases) func collectedBodies(wire: Wire) async {
        await #expect(processExitsWith: .success) { [wire = wire.rawValue as String] in
            Caps.applyToThisProcess()
            func check(_ answer: @escaping @Sendable (Peer, ReceivedRequest, Int) throws -> Void) async throws {
                let body = try await expectLimit(
                    64 << 20, named: "maxBodyBytes", over: Wire(rawValue: wire)!, tls: nil, answer: answer)
                #expect(body.count == 64 << 20)
            }
            try await check { try $0.send(Answer(body: [UInt8](repeating: 0, count: $2)), to: $1) }
            try await check { peer, request, size in
                try peer.sendHead(to: request)
                for start in stride(from: 0, to: size, by: 1 << 20) {
                    try peer.sendPiece([UInt8](repeating: 0, count: min(1 << 20, size - start)), to: request)
                }
                try peer.finish(request)
            }
            try await check { peer, request, size in
                let body = Zeros.gzip(mebibytes: size >> 20) + [UInt8](repeating: 0, count: size % (1 << 20)).gzipped
                try peer.send(Answer(headers: ["Content-Encoding": "gzip"], body: body), to: request)
            }
        }
    }

    /// On the pool's rules alone: as many real requests would take hundreds of megabytes.
    @Test func waitingRequests() throws {
        let limit = DirectClient.Configuration().connections.maxWaitingRequests
        var pool = PoolState(maxConnections: 1, maxWaiters: limit, expectedCapacity: 1)
        let demand = ConnectionRequest(peers: [Endpoint(address: .loopback, port: 1)])
        _ = (pool.enqueue(demand), pool.nextAction())
        #expect((0..<70_000).firstIndex { _ in pool.enqueue(demand) == nil } == 65_536)
    }

    @Test func connectingOnAFakeClock() {
        let route = Route(to: Endpoint(address: .loopback, port: 1))
        var race = HappyEyeballs(
            routes: [route], delay: .zero, quicHeadStart: .zero,
            timeout: Settings(client: CopyOnWrite(RequestOptions())).connectTimeout, now: .zero)
        let actions = [0, 9999, 10_000].map { race.next(now: .zero + .milliseconds($0)) { _ in .connecting } }
        #expect(actions == [.connect(route), nil, .abandon(route)])
    }

    /// Scaled down. A busy machine can only make a timeout late, so it is the early one that is looked for.
    @Test(arguments: Wire.allCases, ["connectTimeout", "silenceTimeout", "totalTimeout"])
    func timeLimitsEndASilentExchangeAndNeverEarly(wire: Wire, setting: String) async throws {
        #expect(Settings(client: CopyOnWrite(RequestOptions())).silenceTimeout == .seconds(60))
        #expect(Settings(client: CopyOnWrite(RequestOptions())).totalTimeout == .forever)
        let (server, hole) = (try TestServer(wire) { $0.waitForClose() }, try BlackHole())
        let (limit, start) = (Duration.milliseconds(100), ContinuousClock.now)
        var request = try server.request()
        switch setting {
        case "connectTimeout":
            request.url = try DirectURL("https://a.example.test:\(hole.endpoint.port)/")
            request.options.connectTimeout = limit
        case "silenceTimeout": request.options.silenceTimeout = limit
        default: request.options.totalTimeout = limit
        }
        let error = try await DirectClient.testing().failure(of: request)
        #expect(error.code == .timedOut)
        #expect(error.description.contains(setting))
        #expect(.now - start >= limit)
        withExtendedLifetime((server, hole)) {}
    }
}

/// `answer` is told how much of the limited thing to send. Returns the body that came with exactly `limit`.
@discardableResult private func expectLimit(
    _ limit: Int, named setting: String, over wire: Wire, tls: ServerTLS? = ServerTLS(),
    sourceLocation: SourceLocation = #_sourceLocation,
    answer: @escaping @Sendable (Peer, ReceivedRequest, _ amount: Int) throws -> Void
) async throws -> [UInt8] {
    let server = try TestServer(wire, tls: tls) { peer in
        defer { peer.waitForClose() }
        while true {
            let request = try peer.readRequest()
            do { try answer(peer, request, Int(request.target.dropFirst())!) } catch is Peer.StreamWasReset {}
        }
    }
    defer { server.listener.stop() }
    let client = DirectClient.testing()
    let error = try await client.failure(of: server.request("/\(limit + 1)"), sourceLocation: sourceLocation)
    #expect(error.description.contains(setting), sourceLocation: sourceLocation)
    let response = try await client.send(server.request("/\(limit)"))
    #expect(response.status == 200, sourceLocation: sourceLocation)
    return response.body
}

/// Fields whose HTTP/1 lines have `size` bytes together.
private func headers(_ count: Int, ofSize size: Int) -> HeaderFields {
    var headers = HeaderFields()
    for index in 0..<count {
        let lineSize = size / count + (index < size % count ? 1 : 0)
        headers.append("x", bytes: [UInt8](repeating: 0x61, count: lineSize - "x: \r\n".utf8.count))
    }
    return headers
}

extension Peer {
    fileprivate func send(head: HeaderFields = [:], trailers: HeaderFields = [:], to request: ReceivedRequest) throws {
        try sendHead(200, head, to: request)
        try finish(request, trailers: trailers)
    }
}

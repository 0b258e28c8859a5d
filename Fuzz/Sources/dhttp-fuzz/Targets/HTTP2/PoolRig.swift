@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// A pool of one connection that a script supplies, and the callers whose requests it carries.
final class PoolRig {
    static let url = DirectURL(DirectURL.Parts(isSecure: false, host: Host(peer.address), port: 80))
    private static let peer = Endpoint(address: IPAddress(family: .ipv4, bits: 0x7F00_0001), port: 80)
    private static let origin = Origin(
        host: Host(peer.address), port: 80, isSecure: false, trust: TrustProfile(policy: TrustPolicy(), exceptions: []),
        options: ConnectionOptions())

    let pool: OriginPool
    private(set) var callers: [Caller] = []

    init(on worker: Worker) {
        guard let pool = worker.pool(for: Self.origin) else { fail("no pool can be made") }
        self.pool = pool
    }

    func add(_ carrier: any Carrier, version: ProtocolVersion) {
        let info = ConnectionInfo(
            remote: Self.peer, proxy: nil, local: nil, version: version, tls: nil, failedAttempts: [])
        let timeline = ConnectTimeline(started: .now, connected: .now, ready: .now)
        pool.connectEnded(
            0,
            .success(
                (
                    NewConnection(
                        carrier: carrier, version: version, tls: nil, timeline: timeline), info
                )))
    }

    var isPooled: Bool {
        var hasConnection = false
        pool.retireConnections { _ in
            hasConnection = true
            return false
        }
        return hasConnection
    }

    /// The steps of the callers and of the pool.
    func play(_ step: UInt8, _ input: inout Input) {
        func chosen() -> Caller? { callers.isEmpty ? nil : input.choice(callers) }
        switch Unicode.Scalar(step) {
        case "q" where callers.count < 8 && isPooled:
            let caller = Caller(
                &input, origin: Self.origin, needs: ConnectionRequest(peers: [Self.peer]), worker: pool.worker)
            callers.append(caller)
            caller.exchange.runOnLoop()
        case "r": chosen()?.read()
        case "a": chosen()?.read(collecting: true)
        case "c": chosen()?.exchange.abort(.cancelled)
        case "t": chosen()?.exchange.abort(.deadlinePassed)
        case "R": pool.retireConnections { _ in true }
        case "S": pool.close()
        default: break
        }
    }
}

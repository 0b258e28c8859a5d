import DirectHTTPCore

/// Connects to a proxy as to any TLS server, and then goes on through it as through a proxy in cleartext.
final class TLSProxyConnector: Connector {
    private let origin: Origin
    /// First that to the proxy, then that to the server.
    private var current: TCPConnector?
    private var isPastProxy = false

    init(
        _ route: Route, to origin: Origin, through proxy: Origin, permit: DescriptorBudget.Permit, worker: Worker,
        completion: @escaping Completion
    ) throws(DirectError) {
        self.origin = origin
        do {
            current = try TCPConnector(Route(to: route.firstHop), to: proxy, permit: permit, worker: worker) {
                [self] result in
                do throws(DirectError) {
                    _ = try result.mapError(blamingProxy).get()
                    guard let outer = current?.channel else { throw unfinished(.connectFailed) }
                    let channel = try Channel(NestedStream(in: outer), loop: worker.loop)
                    isPastProxy = true
                    current = TCPConnector(route, to: origin, over: channel, worker: worker, completion: completion)
                } catch {
                    completion(.failure(error))
                }
            }
        } catch {
            throw blamingProxy(error)
        }
    }

    var phase: DirectError.Phase { current?.phase ?? .connect }
    var isJudging: Bool { current?.isJudging == true }
    var nextECHOffer: ECHOffer? { current?.nextECHOffer }
    var isAddressRefusedByProxy: Bool { current?.isAddressRefusedByProxy == true }

    func unfinished(_ code: DirectError.Code) -> DirectError {
        let error = current?.unfinished(code) ?? DirectError(code, "connecting did not finish", phase: .connect)
        return isPastProxy ? error : blamingProxy(error)
    }

    func abandon() { current?.abandon() }

    private func blamingProxy(_ error: DirectError) -> DirectError {
        var error = error
        if let proxy = origin.proxy?.proxy { error.reason = "at the proxy \(proxy), \(error.reason)" }
        return error
    }
}

#if HTTP3
    import DirectHTTPCore

    /// Tries QUIC to one peer, and TCP as well once QUIC has failed or used up its head start.
    final class ProtocolRace: Connector, TimerTarget {
        let route: Route
        private let worker: Worker
        private var quic: QUICConnector?
        private var tcp: TCPConnector?
        private var tcpFailure: DirectError?
        private var timer = LoopTimer()
        private let completion: Completion

        init(_ route: Route, permit: DescriptorBudget.Permit, worker: Worker, completion: @escaping Completion)
            throws(DirectError)
        {
            self.route = route
            self.worker = worker
            self.completion = completion
            quic = try? QUICConnector(route.overQUIC, permit: permit, worker: worker) { [self] in quicEnded($0) }
            if quic == nil { try startTCP() } else { awaitQUIC() }
        }

        var phase: DirectError.Phase { quic?.phase == .tls ? .tls : tcp?.phase ?? .connect }

        func unfinished(_ code: DirectError.Code) -> DirectError {
            tcp?.unfinished(code) ?? quic?.unfinished(code)
                ?? DirectError(code, "connecting did not finish", phase: .connect)
        }

        func abandon() {
            timer.cancel(on: worker.loop)
            quic.take()?.abandon()
            tcp.take()?.abandon()
        }

        private func awaitQUIC() {
            timer.set(
                at: .now + max(Interval(worker.shared.settings.http3HeadStart), .milliseconds(1)), for: self,
                on: worker.loop)
        }

        func timerFired() {
            guard quic?.isJudging != true else { return awaitQUIC() }
            timer.cancel(on: worker.loop)
            do { try startTCP() } catch { tcpEnded(.failure(error)) }
        }

        private func startTCP() throws(DirectError) {
            tcp = try TCPConnector(
                route, proxies: [], permit: DescriptorBudget.shared.charge(.connection), worker: worker
            ) { [self] in tcpEnded($0) }
        }

        private func quicEnded(_ result: Result<NewConnection, DirectError>) {
            quic = nil
            guard case .failure(let error) = result, !(error.underlyingError is ECHRetry) else { return finish(result) }
            if let tcpFailure { return finish(.failure(tcpFailure.phase == .tls ? tcpFailure : error)) }
            if timer.isSet { timerFired() }
        }

        private func tcpEnded(_ result: Result<NewConnection, DirectError>) {
            tcp = nil
            switch result {
            case .success:
                worker.shared.quic.withLock { $0.failed(at: route.peer, now: .now) }
            case .failure(let error):
                // A server that has not answered over QUIC by now, though it has over TCP, is not waited for.
                guard quic?.phase == .tls else { break }
                tcpFailure = error
                return
            }
            finish(result)
        }

        private func finish(_ result: Result<NewConnection, DirectError>) {
            abandon()
            completion(result)
        }
    }
#endif

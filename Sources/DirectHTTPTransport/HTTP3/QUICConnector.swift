#if HTTP3
    import DirectHTTPCore

    /// Takes one route to a trusted QUIC connection. Only whoever is handed that opens a stream, and there is no 0-RTT.
    final class QUICConnector: Connector {
        private let worker: Worker
        private let session: QUICSession
        private let verifier: Verifier
        private let started: Instant
        private var completion: Completion?

        init(
            _ route: Route, to origin: Origin, permit: DescriptorBudget.Permit, worker: Worker,
            completion: @escaping Completion
        )
            throws(DirectError)
        {
            self.worker = worker
            started = worker.loop.clock.now
            self.completion = completion
            verifier = Verifier(for: route, to: origin, on: worker.loop)
            session = try QUICSession(for: route, to: origin, permit: permit, worker: worker)
            session.onHandshake = { [self] in handshakeReached($0) }
        }

        var phase: DirectError.Phase { session.firstAnswer == nil ? .connect : .tls }
        var isJudging: Bool { verifier.isWaiting }
        var nextECHOffer: ECHOffer? { verifier.nextECHOffer }
        var isAddressRefusedByProxy: Bool { false }

        func unfinished(_ code: DirectError.Code) -> DirectError {
            let step =
                phase == .connect
                ? "connecting over QUIC" : isJudging ? "judging the certificate" : "the QUIC handshake"
            return DirectError(code, "\(step) did not finish", phase: phase)
        }

        func abandon() {
            guard completion.take() != nil else { return }
            verifier.cancel()
            session.onHandshake = nil
            session.close(code: nil)
        }

        private func handshakeReached(_ step: Result<TLSSession.Step, DirectError>) {
            for line in exchange(&session.tls.keyLines, with: []) { worker.shared.tls.keyLog?(line) }
            do { try take(step.get()) } catch {
                let completion = completion
                abandon()
                completion?(.failure(error.during(phase)))
            }
        }

        private func take(_ step: TLSSession.Step) throws(DirectError) {
            let tls = session.tls
            guard !verifier.isWaiting, completion != nil else { return }
            switch (step, verifier.trusted) {
            case (.needsInput, _):
                return
            case (.needsIdentity, .some):
                try tls.presentIdentity()
                session.continueHandshake()
            case (.finished, let trusted?):
                guard tls.applicationProtocol == "h3" else {
                    throw DirectError(.handshakeFailed, "the server does not offer HTTP/3")
                }
                tls.didSettleTrust(in: trusted)
                session.onHandshake = nil
                let timeline = ConnectTimeline(
                    started: started, connected: session.firstAnswer ?? worker.loop.clock.now,
                    ready: worker.loop.clock.now)
                completion.take()?(
                    .success(
                        NewConnection(
                            carrier: session, version: .http3, tls: tls.summary(peer: trusted),
                            timeline: timeline)))
            case (.needsIdentity, nil), (.finished, nil), (.rejectedECH, _):
                try verifier.judge(tls, after: step) { [self] failure in
                    handshakeReached(failure.map { .failure($0) } ?? .success(step))
                }
                try take(step)
            }
        }
    }
#endif

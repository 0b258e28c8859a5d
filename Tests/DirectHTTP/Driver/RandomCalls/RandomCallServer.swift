import DirectHTTP

extension TestServer {
    /// Does to each call what its plan says. A request of no call is one for a token.
    static func serving(_ calls: [RandomCall], over wire: Wire, ledger: CallLedger) throws -> TestServer {
        try TestServer(wire) { peer in
            peer.http2.takesWebSockets = true
            while true {
                let request = try peer.readHead()
                if request.headers.contains("cookie") { ledger.see(.cookie) }
                do {
                    if let call = calls.named(in: request.headers) {
                        guard try peer.serve(request, of: call) else { return }
                    } else {
                        try peer.send(Answer(body: "token"), to: request)
                    }
                } catch is Peer.StreamWasReset {}
            }
        }
    }
}

extension [RandomCall] {
    func named(in headers: HeaderFields) -> RandomCall? { headers["x-call"].flatMap { Int($0) }.map { self[$0] } }
}

extension Peer {
    /// Returns whether the connection goes on.
    fileprivate func serve(_ request: ReceivedRequest, of call: RandomCall) throws -> Bool {
        let plan = call.plan
        call.step()
        if plan.uploads { while try readBody(of: request) != nil {} }
        switch call.hurdlesLeft.update({ $0.popLast() }) {
        case .redirect:
            try send(Answer(307, ["Location": plan.path, "Set-Cookie": "a=1"], body: "moved"), to: request)
        case .challenge:
            try send(Answer(status: 401, headers: ["WWW-Authenticate": "Bearer"], body: plan.body), to: request)
        case .busy:
            try send(Answer(503, body: "busy"), to: request)
        case .cut:
            try sendHalf(of: plan.answer, to: request)
            guard wire == .http2 else { return false }
            try send(.reset(request.stream, code: 2))
        case nil where plan.stall != nil:
            if plan.stall == .inBody { try sendHalf(of: plan.answer, to: request) }
            call.step(isLast: true)
        case nil where plan.kind == .webSocket:
            try WebSocketPeer(self, accepting: request).echo()
            guard wire == .http2 else { return false }
            try finish(request)
        case nil:
            try send(plan.answer, to: request)
        }
        call.step()
        return true
    }

    private func sendHalf(of answer: Answer, to request: ReceivedRequest) throws {
        try sendHead(200, answer.headers, to: request)
        try sendPiece(Array(answer.body.prefix(answer.body.count / 2)), to: request)
    }
}

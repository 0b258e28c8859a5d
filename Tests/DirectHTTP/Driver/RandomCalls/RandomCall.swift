import DirectHTTP
import Foundation

/// Carries out a plan as its caller, and disturbs it when its moment has come.
final class RandomCall: Sendable {
    struct Refusal: Error {}

    private struct State {
        var steps = 0
        var isDisturbed = false
        var task: Task<Void, any Error>?
        var response: InterceptedResponse?
    }

    let plan: CallPlan
    let hurdlesLeft: Watched<[CallPlan.Hurdle]>
    private let ledger: CallLedger
    private let clock: ClientClock
    private let state = Watched(State())

    init(_ plan: CallPlan, ledger: CallLedger, clock: ClientClock) {
        (self.plan, self.ledger, self.clock) = (plan, ledger, clock)
        hurdlesLeft = Watched(plan.hurdles)
    }

    /// Is called on the caller's task, on loops and on the servers' threads.
    func step(isLast: Bool = false) {
        let due: State? = state.update { state in
            state.steps += 1
            guard isLast || state.steps == plan.moment else { return nil }
            return exchange(&state.isDisturbed, with: true) ? nil : state
        }
        guard let due else { return }
        switch plan.disturbance {
        case .cancel: due.task?.cancel()
        case .expire: clock.advance(by: CallPlan.timeAllowed)
        case .close: due.response?.close()
        case .drop, .refuse, nil: break
        }
    }

    func intercept(_ request: DirectRequest, at layer: CallPlan.Layer, next: Interceptor.Next) async throws
        -> InterceptedResponse
    {
        step()
        var response = try await next(request)
        trace(response)
        step()
        try refuseIfDue()
        guard plan.wrapper == layer else { return response }
        response = InterceptedResponse(head: response.head, body: response.body.map { $0 })
        trace(response)
        return response
    }

    func run(_ request: DirectRequest, on client: DirectClient, in scratch: Scratch) async throws {
        let mayStart = Promise<Void>()
        let task = Task {
            try await mayStart.value
            try await perform(request, on: client, file: scratch["\(plan.number)"])
        }
        state.update { $0.task = task }
        defer { state.update { ($0.task, $0.response) = (nil, nil) } }
        mayStart.fulfil(with: .success(()))
        try await task.value
    }

    private var isLeaving: Bool { [.close, .drop].contains(plan.disturbance) && state.value.isDisturbed }

    private func refuseIfDue() throws {
        if plan.disturbance == .refuse, state.value.isDisturbed { throw Refusal() }
    }

    private func keep(_ value: any Sendable) {
        if plan.disturbance != .drop { ledger.keep(value) }
    }

    private func trace(_ response: InterceptedResponse) {
        ledger.trace(response)
        keep(response)
    }

    private func perform(_ request: DirectRequest, on client: DirectClient, file: String) async throws {
        switch plan.kind {
        case .send:
            let response = try await client.send(request)
            keep(response)
            try check(response.body)
        case .stream:
            try await client.stream(request) { _, body in
                keep(body)
                try await read(body)
                try refuseIfDue()
            }
        case .open:
            let response = try await client.open(request)
            trace(response)
            if plan.disturbance == .close { state.update { $0.response = response } }
            try await read(response.body)
            if plan.disturbance == .close { response.close() }
        case .download:
            keep(try await client.download(request, to: file))
            try check(Array(Data(contentsOf: URL(fileURLWithPath: file))))
        case .webSocket:
            var options = DirectWebSocket.Options()
            options.offersCompression = false
            let socket = try await client.openWebSocket(request, options: options)
            keep(socket)
            do { try await talk(over: socket) } catch {
                try? await socket.close()
                throw error
            }
            if plan.disturbance != .drop { try await socket.close() }
        }
    }

    private func read(_ body: StreamedBody) async throws {
        var (chunks, bytes) = (body.makeAsyncIterator(), [UInt8]())
        while !isLeaving {
            guard let chunk = try await chunks.next() else { return try check(bytes) }
            bytes += chunk
            step()
        }
    }

    private func talk(over socket: DirectWebSocket) async throws {
        for text in ["one", "two", "three"] {
            try await socket.send(text)
            step()
            guard !isLeaving else { return }
            guard try await socket.receive() == .text(text) else { throw BrokenRule(description: "a wrong echo") }
            ledger.see(.echo)
            step()
        }
    }

    private func check(_ body: [UInt8]) throws {
        guard body.isSame(as: plan.body) else {
            throw BrokenRule(description: "\(body.count) wrong bytes looked whole")
        }
    }
}

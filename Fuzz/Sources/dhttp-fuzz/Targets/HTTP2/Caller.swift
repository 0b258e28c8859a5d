@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// One request, and the caller who reads its response.
final class Caller {
    /// What must not depend on how the peer's bytes were split.
    struct Outcome: Equatable, Sendable {
        let head: IncomingHead?
        let failure: DirectError.Code?
        let body: [UInt8]?
        let trailers: HeaderFields
    }

    private static let largestCollected = 20_000

    let exchange: Exchange
    private let upload: [UInt8]
    private var head: IncomingHead?
    private var body: [UInt8] = []
    private var failure: DirectError?
    private var loss: ResendRule.Loss?
    private var endedAt: Instant?
    private var isCollecting = false

    init(_ input: inout Input, origin: Origin, needs: ConnectionRequest, worker: Worker) {
        let method = input.choice([RequestMethod.get, .post, .head])
        let size = input.choice([0, 5, 20_000, 140_000])
        upload = Array(Self.uploadBytes.prefix(method == .post ? size : 0))
        let content = input.choice([OutgoingHead.Content.length(size), .unknownLength, .length(size + 1)])
        let headers: HeaderFields = input.flag() ? ["Expect": "100-continue"] : [:]
        guard
            let head = try? OutgoingHead(
                method: method, url: PoolRig.url, headers: headers, content: method == .post ? content : .none)
        else { fail("the request is not valid") }
        var options = ExchangeOptions()
        options.limits = input.choice([ResponseLimits(), .tight])
        exchange = Exchange(
            head, body: method == .post ? .bytes(upload) : nil, to: origin, needing: needs, options: options,
            on: worker
        )
    }

    private static let uploadBytes = (0..<140_000).map { UInt8($0 % 251) }

    /// Takes what has come so far, or asks for the whole body.
    func read(collecting: Bool = false) {
        if let endedAt { return require(exchange.summary.endedAt == endedAt, "an exchange ends once") }
        do {
            if let head = exchange.takeHead() {
                require(self.head == nil, "a response has one head")
                self.head = head
            } else if let failure = exchange.failure {
                loss = failure.loss
                throw failure.error
            }
            if head != nil { try collecting || isCollecting ? collect() : take() }
        } catch {
            failure = error as? DirectError
            exchange.abort(.cancelled)
            endedAt = exchange.summary.endedAt
            require(Refusal(error).code != .bodyUnavailable, "a body can be read")
        }
    }

    private func take() throws {
        while true {
            switch try exchange.mailbox.take() {
            case .nothingYet: return
            case .end:
                endedAt = exchange.summary.endedAt
                return
            case .bytes(let bytes, let grant):
                body += bytes
                if grant > 0 { exchange.readerTook(grant) }
            }
        }
    }

    private func collect() throws {
        guard !isCollecting || exchange.summary.endedAt != nil else { return }
        isCollecting = true
        switch try exchange.mailbox.collect(upTo: Self.largestCollected) {
        case .gathering(let grant, _):
            if grant > 0 { exchange.readerTook(grant) }
        case .whole(let bytes):
            require(bytes.count <= Self.largestCollected, "a collected body keeps to its limit")
            body += bytes
            endedAt = exchange.summary.endedAt
        }
    }

    /// Holds what the caller saw against what was on the wire.
    func outcome(sent: StreamTraffic, received: StreamTraffic) -> Outcome {
        read()
        require(endedAt != nil, "every exchange ends")
        require(upload.hasPrefix(sent.data), "a stream carries its own upload")
        require(!sent.hasEnded || sent.data.count == upload.count, "a cut upload does not look whole")
        require(received.data.hasPrefix(body), "a body is its own stream's data")
        let limits = exchange.options.limits
        let trailers = exchange.summary.trailers
        for headers in [head?.headers ?? [:], trailers] { headers.requireReceivable(within: limits) }
        require((200...999).contains(head?.status.code ?? 200), "a final status is not interim")
        if let failure {
            if case .unprocessed = loss {
                require(head == nil, "an answered request is not sent again")
            } else if failure.metrics != nil {
                require(failure.serverMayHaveSeenRequest || !sent.hasHeaders, "a request that left may have been seen")
            }
        } else {
            require(head != nil && received.hasEnded && body.count == received.data.count, "only END_STREAM is success")
            require(head?.bodyLength ?? body.count == body.count, "a body has its stated length")
        }
        return Outcome(head: head, failure: failure?.code, body: failure == nil ? body : nil, trailers: trailers)
    }
}

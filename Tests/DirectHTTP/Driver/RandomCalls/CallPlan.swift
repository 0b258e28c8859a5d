import DirectHTTP

/// What one random call asks for, what the server puts in its way, and how and when it is disturbed.
struct CallPlan: Sendable {
    enum Kind: CaseIterable { case send, stream, open, download, webSocket }
    enum Hurdle: CaseIterable { case redirect, challenge, busy, cut }
    enum Disturbance: CaseIterable { case cancel, expire, close, drop, refuse }
    enum Stall: CaseIterable { case beforeHead, inBody }
    enum Layer: CaseIterable { case call, attempt }
    enum Caching: CaseIterable { case fresh, stale }

    static let timeAllowed = Interval.milliseconds(100)

    private static let (small, large) = (sampleJSON(records: 50), noise(1 << 20))
    private static let (smallCoded, largeCoded) = (small.gzipped, large.gzipped)

    let number: Int
    let kind: Kind
    let wire: Wire
    let isLarge: Bool
    let isCoded: Bool
    let uploads: Bool
    let hedgesAtOnce: Bool
    let hurdles: [Hurdle]
    let disturbance: Disturbance?
    /// The step that brings the disturbance: an event, an interceptor's turn, a chunk, or a move of the server.
    let moment: Int
    /// It brings the disturbance too, and only goes with one that ends the wait.
    let stall: Stall?
    /// Whose interceptor puts a body of its own around the response's.
    let wrapper: Layer?
    let caching: Caching?

    init(number: Int, using random: inout SeededGenerator) {
        self.number = number
        kind = random.pick(Kind.allCases)
        wire = random.pick(Wire.allCases)
        (isLarge, isCoded, hedgesAtOnce) = (random.oneIn(2), random.oneIn(3), random.oneIn(2))
        let hasBody = kind != .webSocket
        uploads = hasBody && random.oneIn(4)
        hurdles = (0..<random.number(in: 0...2)).map { _ in
            random.pick(Hurdle.allCases.filter { hasBody || $0 != .cut })
        }
        disturbance = random.oneIn(3) ? nil : random.pick(Disturbance.allCases)
        moment = random.number(in: 1...(random.oneIn(2) ? 12 : 40))
        let stalls: [Stall] =
            switch disturbance {
            case .cancel, .expire: hasBody ? Stall.allCases : [.beforeHead]
            case .close where kind == .open: [.inBody]
            default: []
            }
        stall = stalls.isEmpty || random.oneIn(2) ? nil : random.pick(stalls)
        wrapper = hasBody && random.oneIn(3) ? random.pick(Layer.allCases) : nil
        caching = hasBody && stall == nil && !random.oneIn(3) ? random.pick(Caching.allCases) : nil
    }

    var mustSucceed: Bool { disturbance == nil && !hurdles.contains(.cut) }
    var body: [UInt8] { isLarge ? Self.large : Self.small }

    var answer: Answer {
        var answer = Answer(body: isCoded ? (isLarge ? Self.largeCoded : Self.smallCoded) : body)
        if isCoded { answer.headers["Content-Encoding"] = "gzip" }
        answer.headers["Cache-Control"] =
            switch caching {
            case .fresh: "public, max-age=3600"
            case .stale: "public, max-age=1, stale-while-revalidate=3600"
            case nil: "no-store"
            }
        if caching == .stale { answer.headers["Age"] = "9" }
        return answer
    }

    /// Calls that may share a stored response have the same path.
    var path: String { caching.map { "/\($0)/\(body.count)" } ?? "/\(number)" }
}

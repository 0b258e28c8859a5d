import Dice
import DirectHTTP
import Foundation

/// The run's `name=value` arguments, and what follows from them.
struct Setup: Sendable {
    static let host = "a.example.test"

    let requests: Int
    let duration: Duration
    let seed: UInt64
    /// Multiplies the timeouts, for builds that a sanitizer slows down.
    let slowness: Int
    let folder: String
    let secureURL: String
    let cleartextURL: String
    /// What the server's files are cut from, and uploads too.
    let pattern: [UInt8]
    private let anchors: TrustAnchors

    init(_ arguments: [String]) throws {
        func text(_ name: String) -> String {
            guard let word = arguments.first(where: { $0.hasPrefix(name + "=") }) else { fail("\(name)= is missing") }
            return String(word.dropFirst(name.count + 1))
        }
        func number(_ name: String) -> Int {
            guard let number = Int(text(name)) else { fail("\(name)= is no number") }
            return number
        }
        requests = number("requests")
        duration = .seconds(number("seconds"))
        seed = UInt64(number("seed"))
        slowness = number("slowness")
        folder = text("folder")
        secureURL = "https://\(Self.host):\(number("secure"))"
        cleartextURL = "http://\(Self.host):\(number("cleartext"))"
        pattern = Array(try Data(contentsOf: URL(filePath: folder + "/pattern")))
        anchors = try TrustAnchors(file: folder + "/ca.pem")
    }

    /// Its pool is small, so that a leaked slot soon shows as a hang.
    func makeClient(_ protocols: ProtocolPreference, loops: Int, dice: inout Dice) -> DirectClient {
        var configuration = DirectClient.Configuration()
        configuration.loopCount = loops
        configuration.trust.defaultPolicy.anchors = anchors
        configuration.options.protocols = protocols
        configuration.options.connectTimeout = .milliseconds(500 * slowness)
        configuration.options.silenceTimeout = .milliseconds(400 * slowness)
        configuration.options.queueTimeout = .seconds(3600)
        // Far beyond all other timeouts together. Unlike the watchdog, its error says where a call was stuck.
        configuration.options.totalTimeout = .seconds(25 * slowness)
        configuration.options.retries = RetryPolicy(
            maxRetries: 2, firstDelay: .milliseconds(2), hedgeDelay: dice.pick([nil, .milliseconds(50 * slowness)]))
        configuration.options.observer = { event in
            if event.kind == .requestStarted { Tracing.check(event) }
            if event.kind == .hedgeStarted { Tally.count(.hedged) }
        }
        configuration.interceptors = [Tracing()]
        configuration.connections.maxPerOrigin = 8
        configuration.connections.maxHTTP2Streams = 64
        configuration.connections.http2StreamWindow = dice.pick([64 << 10, 4 << 20])
        configuration.connections.http2PingTimeout = .milliseconds(200 * slowness)
        configuration.connections.raceDelay = .milliseconds(30)
        configuration.connections.idleTimeout = .milliseconds(500)
        configuration.connections.addressOrder = dice.pick([.inOrder, .fastest, .spread])
        configuration.resolving.usesSystemResolver = false
        configuration.resolving.cache.minLifetime = .zero
        configuration.resolving.add(ShiftingResolver(dice: dice.split()))
        configuration.resolving.chain[0].timeout = .milliseconds(300 * slowness)
        configuration.resolving.chain[0].restPeriod = .milliseconds(100)
        return DirectClient(configuration: configuration)
    }
}

/// Ends the run at once, without the leak check that an exit in mid-flight would only confuse.
func fail(_ message: String) -> Never {
    warn(message)
    _exit(1)
}

func warn(_ message: String) { FileHandle.standardError.write(Data("soak: \(message)\n".utf8)) }

/// Marks every request, which must keep the mark through retries and redirects.
private struct Tracing: Interceptor {
    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        var request = request
        request.headerFields["traceparent"] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
        return try await next(request)
    }

    static func check(_ event: ClientEvent) {
        if event.request.headerFields[values: "traceparent"].count != 1 { fail("a request has lost its trace header") }
    }
}

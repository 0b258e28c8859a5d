@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: the settings, then the steps of an `HTTP2Script`.
enum HTTP2Target: FuzzTarget {
    static let transports = [false, true].map { isTight in
        // With one connection and no queue, a request that finds no room fails, and so the pool never connects.
        var settings = ConnectionConfiguration()
        settings.maxPerOrigin = 1
        settings.maxWaitingRequests = 0
        if isTight {
            settings.http2StreamWindow = 0
            settings.http2ConnectionWindow = 0
            settings.maxHTTP2Streams = 3
            settings.http2PingAfter = .zero
        }
        guard let transport = try? Transport(loopCount: 1, settings: settings) else { fail("no loop can be started") }
        return transport
    }

    static func run(_ input: inout Input) {
        let worker = input.choice(transports).workers[0]
        let outcomes = [false, true].map { [input] splitsFrames in
            waitFor { done in
                worker.loop.submit { HTTP2Script(input, splitsFrames: splitsFrames, on: worker, done: done).start() }
            }
        }
        requireEqual(outcomes[1], outcomes[0], "the split does not matter")
    }
}

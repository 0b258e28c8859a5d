import Dice
import DirectHTTP

/// Opens one WebSocket after another to an echo server, sends from several tasks at once, and compares what comes back.
struct Echoer: Sendable {
    let client: DirectClient
    let setup: Setup
    var dice: Dice

    mutating func converse() async {
        do { try await exchangeMessages() } catch let error as DirectError {
            // The sick address answers 503.
            let isRefused = error.code == .unexpectedStatus
            guard isRefused || Caller.isExcusable(error) else {
                fail("a WebSocket got the error \(error.code): \(error)")
            }
            Tally.count(.webSocketBroken)
        } catch {
            fail("a WebSocket got an error of another type: \(error)")
        }
    }

    private mutating func exchangeMessages() async throws {
        var options = DirectWebSocket.Options()
        options.offersCompression = dice.oneIn(2)
        options.fragmentBytes = dice.pick([4 << 10, 1 << 20])
        options.pingInterval = .milliseconds(100 * setup.slowness)
        options.answerTimeout = .milliseconds(1000 * setup.slowness)
        let socket = try await client.openWebSocket(DirectRequest(url: setup.secureURL + "/socket"), options: options)
        for _ in 0..<dice.roll(1...8) {
            try await echoMessages(on: socket)
            try await Task.sleep(for: .milliseconds(dice.size(bits: 8)))
        }
        // The others are just dropped.
        if dice.oneIn(2) { try await socket.close() }
    }

    /// Each message begins with its index, since tasks may send in any order.
    private mutating func echoMessages(on socket: DirectWebSocket) async throws {
        let messages = (0..<dice.roll(1...16)).map { index in
            [UInt8(index)] + setup.pattern[dice.roll(0...1 << 20)...].prefix(dice.size(bits: 17))
        }
        try await withThrowingTaskGroup(of: Void.self) { group in
            for message in messages { group.addTask { try await socket.send(message) } }
            var awaited = Set(messages.indices)
            while !awaited.isEmpty {
                guard case .binary(let bytes)? = try await socket.receive(), let first = bytes.first,
                    let index = awaited.remove(Int(first)), bytes == messages[index]
                else { fail("a WebSocket got a wrong message, or was closed with \(socket.closeCode as Any)") }
                Tally.count(.messageEchoed)
            }
            try await group.waitForAll()
        }
    }
}

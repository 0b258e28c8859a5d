import DirectHTTP
import Dispatch
import Synchronization

/// `dhttp wss://…`: sends the lines of standard input as messages, and writes each message that comes as a line.
final class Conversation: Sendable {
    private let socket: DirectWebSocket
    private let linger: Duration
    private let received = Atomic(0)
    /// Set from when a line is sent until a message comes.
    private let awaitsAnswer = Atomic(false)
    private let hasLingered = Atomic(false)
    private let inputFailure = Mutex<Failure?>(nil)

    init(on socket: DirectWebSocket, linger: Duration) {
        self.socket = socket
        self.linger = linger
    }

    func run(writingTo output: Output) async throws {
        // Not a child task: a read of standard input cannot be cancelled, and must not be waited for.
        let sender = Task { await sendInput() }
        defer { sender.cancel() }
        do {
            for try await message in socket {
                received.add(1, ordering: .relaxed)
                awaitsAnswer.store(false, ordering: .relaxed)
                try output.write(Self.line(for: message, isForTerminal: output.isTerminal))
            }
        } catch {
            try? await socket.close(code: .goingAway)
            throw error
        }
        try await socket.close()
        if let failure = inputFailure.withLock({ $0 }) { throw failure }
        if let code = socket.closeCode, ![.normal, .goingAway, .unspecified].contains(code) {
            let reason = (socket.closeReason ?? "").quoted
            throw Failure(exitCode: 56, "The server closed the WebSocket with \(code.rawValue) \(reason).")
        }
        guard hasLingered.load(ordering: .relaxed), awaitsAnswer.load(ordering: .relaxed) else { return }
        throw Failure(
            exitCode: 52, "The WebSocket was closed with the last line sent and unanswered. Wait longer with --linger.")
    }

    private static func line(for message: DirectWebSocket.Message, isForTerminal: Bool) -> [UInt8] {
        switch message {
        case .text(let text) where isForTerminal:
            Array(
                text.utf8.split(separator: .lineFeed).map { String(decoding: $0, as: UTF8.self).printable + "\n" }
                    .joined().utf8)
        case .text(let text): text.utf8 + [.lineFeed]
        case .binary(let bytes) where isForTerminal: Array("(\(bytes.count.bytesText) of binary data)\n".utf8)
        case .binary(let bytes): bytes + [.lineFeed]
        }
    }

    /// A failure of the socket is the receiver's to report.
    private func sendInput() async {
        do {
            var lines = LineSplitter(limit: DirectWebSocket.Options().maxMessageBytes)
            while case let chunk = try await Self.readInput(), !chunk.isEmpty {
                lines.feed(chunk)
                while let line = try Self.next(of: &lines) { try await send(line) }
            }
            if let line = lines.finish() { try await send(line) }
            // The answers to the last lines are still to come.
            var seen = -1
            while case let count = received.load(ordering: .relaxed), exchange(&seen, with: count) != count {
                try await Task.sleep(for: min(linger, .seconds(1 << 30)))
            }
            hasLingered.store(true, ordering: .relaxed)
        } catch {
            guard let failure = error as? Failure else { return }
            inputFailure.withLock { $0 = failure }
        }
        try? await socket.close()
    }

    private func send(_ line: [UInt8]) async throws {
        awaitsAnswer.store(true, ordering: .relaxed)
        try await socket.send(
            String(validating: line, as: UTF8.self).map(DirectWebSocket.Message.text) ?? .binary(line))
    }

    private static func next(of lines: inout LineSplitter) throws(Failure) -> [UInt8]? {
        do { return try lines.next() } catch { throw .cannotRead("-", because: "a line is too long for a message") }
    }

    private static func readInput() async throws(Failure) -> [UInt8] {
        let result = await withCheckedContinuation { continuation in
            DispatchQueue(label: "dhttp.input").async {
                continuation.resume(returning: Result { try File(reading: "/dev/stdin").read(upTo: 64 << 10) })
            }
        }
        do { return try result.get() } catch { throw .cannotRead("-", because: "\(error)") }
    }
}

import DirectHTTP
import Glibc

/// The WebSocket side of `websocket.py`.
struct Sockets {
    private let work: Work
    private let client: DirectClient
    private var options = DirectWebSocket.Options()

    init(_ work: Work) throws {
        self.work = work
        client = DirectClient(configuration: work["ca"].isEmpty ? .init() : try work.makeConfiguration())
        options.offersCompression = false
    }

    func run() async throws {
        switch work["socket"] {
        case "idle": try await holdIdleSockets()
        default:
            let executor = work["caller"] == "loop" ? try client.taskExecutors[0] : nil
            try await withTaskExecutorPreference(executor) { try await exchangeMessages() }
        }
    }

    private func open() async throws -> DirectWebSocket {
        var request = try DirectRequest(url: work["url"])
        request.options.addresses = [try IPAddress("127.0.0.1")]
        return try await client.openWebSocket(request, options: options)
    }

    private func exchangeMessages() async throws {
        let socket = try await open()
        let message = DirectWebSocket.Message.binary(Array(0...255))
        for _ in 0..<work.number("requests") {
            try await socket.send(message)
            guard try await socket.receive() == message else {
                throw WrongResponse(status: socket.head.status, size: 0)
            }
        }
        try await socket.close()
    }

    /// Uses each socket once, says so, and leaves them all open until standard input ends.
    private func holdIdleSockets() async throws {
        var sockets: [DirectWebSocket] = []
        for _ in 0..<work.number("concurrency") {
            let socket = try await open()
            try await socket.send("hello")
            _ = try await socket.receive()
            sockets.append(socket)
        }
        _ = write(STDOUT_FILENO, "idle\n", 5)
        _ = readLine()
        withExtendedLifetime(sockets) {}
    }
}

// Just enough of an HTTP/1.1 server, with one request to a connection. A real gateway would use a server framework.

import DirectHTTP
import Dispatch
import Glibc

struct IncomingRequest {
    let method: RequestMethod
    let target: String
    var headerFields = HeaderFields()
    var body: DirectRequest.Body?
}

struct SocketError: Error, CustomStringConvertible {
    var description = String(cString: strerror(errno))
}

/// A blocking socket on loopback, whose calls wait on a queue of their own.
final class Socket: Sendable {
    private let descriptor: Int32

    private init(_ descriptor: Int32) { self.descriptor = descriptor }

    convenience init(listeningOn port: UInt16) throws {
        self.init(socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0))
        var address = sockaddr_in()
        address.sin_family = sa_family_t(AF_INET)
        address.sin_port = port.bigEndian
        address.sin_addr.s_addr = INADDR_LOOPBACK.bigEndian
        let result = withUnsafeBytes(of: address) {
            bind(descriptor, $0.assumingMemoryBound(to: sockaddr.self).baseAddress, socklen_t($0.count))
        }
        guard result == 0, listen(descriptor, 128) == 0 else { throw SocketError() }
    }

    deinit { close(descriptor) }

    func accept() async throws -> Socket {
        try await wait { Socket(Int32(try Self.check(Int(Glibc.accept(self.descriptor, nil, nil))))) }
    }

    func serve(_ respond: (IncomingRequest) async -> InterceptedResponse) async throws {
        let request = try await readRequest()
        let response = await respond(request)
        let headers = response.headerFields.flatMap { Array("\($0.name): ".utf8) + $0.bytes + "\r\n".utf8 }
        try await write(Array("HTTP/1.1 \(response.status.code) \r\nConnection: close\r\n".utf8) + headers)
        guard request.method != .head, response.status != .noContent, response.status != .notModified else {
            return try await write(Array("\r\n".utf8))
        }
        try await write(Array("Transfer-Encoding: chunked\r\n\r\n".utf8))
        for try await chunk in response.body {
            try await write(Array("\(String(chunk.count, radix: 16))\r\n".utf8), chunk, Array("\r\n".utf8))
        }
        try await write(Array("0\r\n\r\n".utf8))
    }

    private func readRequest() async throws -> IncomingRequest {
        var head: [UInt8] = []
        while !head.reversed().starts(with: "\n\r\n\r".utf8) {
            guard head.count < 16 << 10 else { throw SocketError(description: "the head is too large") }
            head += try await read(upTo: 1)
        }
        let lines = String(decoding: head, as: UTF8.self).split(separator: "\r\n")
        let words = lines.first?.split(separator: " ").map(String.init) ?? []
        guard words.count == 3 else { throw SocketError(description: "that is no request") }
        var request = IncomingRequest(method: RequestMethod(rawValue: words[0]), target: words[1])
        for line in lines.dropFirst() {
            let name = line.prefix { $0 != ":" }
            request.headerFields.append(String(name), String(line.dropFirst(name.count + 1)))
        }
        guard !request.headerFields.contains("Transfer-Encoding") else {
            throw SocketError(description: "a body needs a length")
        }
        if let length = request.headerFields["Content-Length"].flatMap({ Int($0) }), length > 0 {
            request.body = .stream(Upload(socket: self, remaining: length), length: length)
        }
        return request
    }

    private struct Upload: AsyncSequence, AsyncIteratorProtocol, Sendable {
        let socket: Socket
        var remaining: Int

        func makeAsyncIterator() -> Upload { self }

        mutating func next() async throws -> [UInt8]? {
            guard remaining > 0 else { return nil }
            let bytes = try await socket.read(upTo: Swift.min(remaining, 64 << 10))
            remaining -= bytes.count
            return bytes
        }
    }

    private func read(upTo count: Int) async throws -> [UInt8] {
        try await wait {
            var bytes = [UInt8](repeating: 0, count: count)
            bytes.removeLast(count - (try Self.check(recv(self.descriptor, &bytes, count, 0))))
            guard !bytes.isEmpty else { throw SocketError(description: "the caller has gone") }
            return bytes
        }
    }

    /// Returns when the kernel has taken it all, which is the backpressure.
    private func write(_ pieces: [UInt8]...) async throws {
        try await wait {
            for piece in pieces where send(self.descriptor, piece, piece.count, Int32(MSG_NOSIGNAL)) < piece.count {
                throw SocketError()
            }
        }
    }

    private func wait<Value: Sendable>(_ call: @escaping @Sendable () throws -> Value) async throws -> Value {
        try await withCheckedThrowingContinuation { continuation in
            DispatchQueue(label: "socket").async { continuation.resume(with: Result(catching: call)) }
        }
    }

    private static func check(_ result: Int) throws -> Int {
        guard result >= 0 else { throw SocketError() }
        return result
    }
}

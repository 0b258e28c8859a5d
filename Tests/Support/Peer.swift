import CDirectOpenSSL
import DirectHTTP
import Foundation

struct ReceivedRequest: Sendable {
    var method = ""
    var target = ""
    /// With HTTP/2's `:authority` as `host`.
    var headers = HeaderFields()
    var body: [UInt8] = []
    var trailers = HeaderFields()
    var stream = 0
    /// Which of the server's connections it came on, from zero.
    var connection = 0
    var serverName: String?
}

struct Answer: Sendable {
    var status = 200
    var headers: HeaderFields = [:]
    var body: [UInt8] = []
}

extension Answer {
    init(_ status: Int = 200, _ headers: HeaderFields = [:], body: String = "") {
        self.init(status: status, headers: headers, body: body.bytes)
    }

    static func redirect(_ status: Int = 302, to location: String) -> Answer { Answer(status, ["Location": location]) }
}

/// One accepted connection, as a server's script sees it. Every call blocks, and throws once the client has gone.
final class Peer {
    let socket: TestSocket
    let number: Int
    let wire: Wire
    var http2 = HTTP2State()
    /// By stream.
    var trailers: [Int: HeaderFields] = [:]
    private(set) var serverName: String?
    let log: Watched<TestServer.Log>
    private let ssl: OpaquePointer?
    private let context: ServerContext?
    private var buffered: ArraySlice<UInt8> = []

    init(socket: TestSocket, number: Int, wire: Wire, context: ServerContext?, log: Watched<TestServer.Log>) throws {
        (self.socket, self.number, self.wire, self.context, self.log) = (socket, number, wire, context, log)
        ssl = context.map { SSL_new($0.pointer) }
        guard let ssl else { return }
        SSL_set_fd(ssl, socket.descriptor)
        guard SSL_accept(ssl) == 1 else {
            // Lets the alert be read before the close resets the connection.
            socket.shutDown(SHUT_WR)
            while !socket.receive().isEmpty {}
            throw GaveUp(what: "the handshake")
        }
        serverName = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name).map { String(cString: $0) }
        let certificate = SSL_get0_peer_certificate(ssl).map { x509 in TestCertificate.output { i2d_X509_bio($0, x509) }
        }
        let handshake = TestServer.Handshake(
            serverName: serverName, isResumed: SSL_session_reused(ssl) == 1, clientCertificate: certificate)
        log.update { $0.handshakes.append(handshake) }
    }

    deinit { SSL_free(ssl) }

    // MARK: Bytes

    func write(_ bytes: [UInt8]) throws {
        guard let ssl else { return try socket.send(bytes) }
        guard bytes.isEmpty || SSL_write(ssl, bytes, Int32(bytes.count)) > 0 else { throw GaveUp(what: "writing") }
    }

    func write(_ text: String) throws { try write(text.bytes) }

    func read(_ count: Int) throws -> [UInt8] {
        while buffered.count < count { try fill() }
        defer { buffered = buffered.dropFirst(count) }
        return Array(buffered.prefix(count))
    }

    func readLine() throws -> [UInt8] {
        while true {
            if let end = buffered.firstIndex(of: 0x0A) { return try read(end - buffered.startIndex + 1).dropLast(2) }
            try fill()
        }
    }

    func waitForClose() {
        while (try? fill()) != nil { buffered = [] }
    }

    func sendCloseNotify() { SSL_shutdown(ssl) }

    /// Sends another TLS 1.3 session ticket.
    func sendTicket() {
        SSL_new_session_ticket(ssl)
        SSL_do_handshake(ssl)
    }

    /// The records of a session ticket that is too long for one. The caller sends them.
    func makeSplitTicket() -> [[UInt8]] {
        SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), noise(1000), 1000)
        SSL_ctrl(ssl, SSL_CTRL_SET_MAX_SEND_FRAGMENT, 512, nil)
        var rest = TestCertificate.output { memory in
            let wire = SSL_get_wbio(ssl)
            BIO_up_ref(wire)
            BIO_up_ref(memory)
            SSL_set0_wbio(ssl, memory)
            sendTicket()
            SSL_set0_wbio(ssl, wire)
            return 1
        }
        var records: [[UInt8]] = []
        while !rest.isEmpty {
            records.append(Array(rest.prefix(5 + Int(rest[3]) << 8 + Int(rest[4]))))
            rest.removeFirst(records[records.count - 1].count)
        }
        return records
    }

    private func fill() throws {
        let bytes =
            ssl == nil
            ? socket.receive()
            : [UInt8](unsafeUninitializedCapacity: 16 << 10) {
                $1 = max(0, Int(SSL_read(ssl, $0.baseAddress, Int32($0.count))))
            }
        guard !bytes.isEmpty else { throw GaveUp(what: "reading") }
        log.update { $0.bytesReceived += bytes.count }
        if buffered.isEmpty { buffered = bytes[...] } else { buffered += bytes }
    }

    // MARK: Messages, on either protocol

    func serve(_ answer: (ReceivedRequest) throws -> Answer) throws {
        while true {
            let request = try readRequest()
            try send(answer(request), to: request)
        }
    }

    /// A whole request, which goes into the log.
    @discardableResult func readRequest() throws -> ReceivedRequest {
        var request = try readHead()
        request.body = try readWholeBody(of: request)
        request.trailers = trailers.removeValue(forKey: request.stream) ?? [:]
        log.update { [request] in $0.requests.append(request) }
        return request
    }

    func readHead() throws -> ReceivedRequest {
        var request = wire == .http2 ? try readHTTP2Head() : ReceivedRequest()
        (request.connection, request.serverName) = (number, serverName)
        guard wire == .http1 else { return request }
        let words = try readLine().text.split(separator: " ").map(String.init)
        guard words.count == 3 else { throw GaveUp(what: "on the request line") }
        (request.method, request.target) = (words[0], words[1])
        request.headers = try readFields()
        unreadLength =
            request.headers["transfer-encoding"] == "chunked" ? nil : Int(request.headers["content-length"] ?? "0")
        return request
    }

    private func readFields() throws -> HeaderFields {
        var fields = HeaderFields()
        while case let line = try readLine(), let colon = line.firstIndex(of: 0x3A) {
            fields.append(line[..<colon].text, bytes: Array(line[(colon + 1)...]))
        }
        return fields
    }

    /// Nil while the body is chunked.
    private var unreadLength: Int? = 0

    func readWholeBody(of request: ReceivedRequest) throws -> [UInt8] {
        var body: [UInt8] = []
        while let piece = try readBody(of: request) { body += piece }
        return body
    }

    /// The next piece of the body, or nil at its end.
    func readBody(of request: ReceivedRequest) throws -> [UInt8]? {
        guard wire == .http1 else { return try readHTTP2Body(on: request.stream) }
        if let length = unreadLength {
            guard length > 0 else { return nil }
            if buffered.isEmpty { try fill() }
            let piece = try read(min(length, buffered.count))
            unreadLength = length - piece.count
            return piece
        }
        guard let size = Int(try readLine().text, radix: 16) else { throw GaveUp(what: "on a chunk size") }
        guard size == 0 else { return try read(size + 2).dropLast(2) }
        trailers[0] = try readFields()
        return nil
    }

    func send(_ answer: Answer, to request: ReceivedRequest) throws {
        var headers = answer.headers
        if !headers.contains("content-length"), answer.status != 204, answer.status != 304 {
            headers["Content-Length"] = "\(answer.body.count)"
        }
        let body = request.method == "HEAD" ? [] : answer.body
        guard wire == .http2 else { return try write(Self.head(answer.status, headers) + body) }
        try sendHeaders(status: answer.status, headers, on: request.stream, endsStream: body.isEmpty)
        if !body.isEmpty { try sendData(body, on: request.stream, endsStream: true) }
    }

    /// An interim head, or one whose body follows through `sendPiece` and `finish`.
    func sendHead(_ status: Int = 200, _ headers: HeaderFields = [:], to request: ReceivedRequest) throws {
        guard wire == .http1 else { return try sendHeaders(status: status, headers, on: request.stream) }
        var headers = headers
        if status >= 200 { headers["Transfer-Encoding"] = "chunked" }
        try write(Self.head(status, headers))
    }

    func sendPiece(_ bytes: [UInt8], to request: ReceivedRequest) throws {
        guard wire == .http1 else { return try sendData(bytes, on: request.stream) }
        try write("\(String(bytes.count, radix: 16))\r\n".bytes + bytes + "\r\n".bytes)
    }

    func finish(_ request: ReceivedRequest, trailers: HeaderFields = [:]) throws {
        guard wire == .http2 else { return try write("0\r\n".bytes + Self.lines(trailers)) }
        guard trailers.isEmpty else {
            return try sendHeaders(status: nil, trailers, on: request.stream, endsStream: true)
        }
        try sendData([], on: request.stream, endsStream: true)
    }

    private static func head(_ status: Int, _ headers: HeaderFields) -> [UInt8] {
        "HTTP/1.1 \(status) Status\r\n".bytes + lines(headers)
    }

    private static func lines(_ headers: HeaderFields) -> [UInt8] {
        headers.flatMap { "\($0.name): ".bytes + $0.bytes + "\r\n".bytes } + "\r\n".bytes
    }
}

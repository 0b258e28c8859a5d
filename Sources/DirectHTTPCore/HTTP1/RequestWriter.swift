/// Writes HTTP/1.1 requests (RFC 9112).
package enum RequestWriter {
    package static func writeHead(_ head: OutgoingHead, to output: OutputBuffer) {
        output.append(head.method.rawValue)
        output.append(literal: " ")
        if head.hasAbsoluteTarget { output.append("\(head.url.scheme)://\(head.url.authority)") }
        head.withTarget(output.append)
        output.append(literal: " HTTP/1.1\r\nHost: ")
        head.withAuthority(output.append)
        output.append(literal: "\r\n")
        head.forEachHeader { _, name, value in writeHeader(name, value, to: output) }
        if let key = head.webSocketKey {
            output.append("Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: \(key)\r\n")
        }
        switch head.content {
        case .none:
            output.append(literal: "\r\n")
        case .length(let length):
            output.append(literal: "Content-Length: ")
            output.append(String(length))
            output.append(literal: "\r\n\r\n")
        case .unknownLength:
            output.append(literal: "Transfer-Encoding: chunked\r\n\r\n")
        }
    }

    /// Writes nothing for no bytes, since an empty chunk would end the body.
    package static func writeChunk(_ bytes: UnsafeRawBufferPointer, to output: OutputBuffer) {
        guard !bytes.isEmpty else { return }
        output.append(String(bytes.count, radix: 16))
        output.append(literal: "\r\n")
        output.append(bytes)
        output.append(literal: "\r\n")
    }

    /// For trailers that have been checked.
    package static func writeLastChunk(trailers: HeaderFields = HeaderFields(), to output: OutputBuffer) {
        output.append(literal: "0\r\n")
        trailers.table.forEachEntry { _, name, value in writeHeader(name, value, to: output) }
        output.append(literal: "\r\n")
    }

    @inline(__always) private static func writeHeader(
        _ name: UnsafeRawBufferPointer, _ value: UnsafeRawBufferPointer, to output: OutputBuffer
    ) {
        output.append(name)
        output.append(literal: ": ")
        output.append(value)
        output.append(literal: "\r\n")
    }
}

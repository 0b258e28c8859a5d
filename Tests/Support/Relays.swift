import DirectHTTP
import Foundation

/// Passes TCP connections on to a port, and keeps what the clients send.
final class RecordingRelay: Sendable {
    private let recording = Watched<[UInt8]>([])
    private let listener: Listener

    init(to port: UInt16) throws {
        listener = try Listener { [recording] client, _ in
            let server = try TestSocket(connectedTo: Endpoint(address: .loopback, port: port))
            Thread.detachNewThread {
                while case let bytes = client.receive(), !bytes.isEmpty {
                    recording.update { $0 += bytes }
                    try? server.send(bytes)
                }
                server.shutDown(SHUT_WR)
            }
            while case let bytes = server.receive(), !bytes.isEmpty { try client.send(bytes) }
        }
    }

    var port: UInt16 { listener.endpoint.port }
    var connections: Int { listener.accepted.value }

    func hasSeen(_ text: String) -> Bool { recording.value.firstRange(of: text.bytes) != nil }
}

/// Passes one client's datagrams on to a port and back, badly.
final class DatagramRelay: Sendable {
    private let near: TestSocket
    private let far: TestSocket

    /// One datagram in `oneIn` is dropped, one doubled and one held back. None passes after `darkAfter` bytes one way.
    init(
        to port: UInt16, oneIn: Int = .max, darkAfter: Int = .max,
        passes: @escaping @Sendable (_ size: Int, _ isFromClient: Bool) -> Bool = { _, _ in true }
    ) throws {
        near = try TestSocket.datagramsOnFreePort()
        far = try TestSocket(boundTo: .loopback, kind: SOCK_DGRAM)
        _ = Endpoint(address: .loopback, port: port).withSocketAddress { [far] in connect(far.descriptor, $0, $1) }
        for (seed, (from, to)) in [(near, far), (far, near)].enumerated() {
            Thread.detachNewThread {
                var (dice, held, total, byte) = (SeededGenerator(seed: seed), [[UInt8]](), 0, UInt8(0))
                if seed == 0 {
                    let client = TestSocket.endpoint(of: from.descriptor) {
                        recvfrom($0, &byte, 1, Int32(MSG_PEEK), $1, $2) > 0 ? 0 : -1
                    }
                    _ = client?.withSocketAddress { connect(from.descriptor, $0, $1) }
                }
                while case let datagram = from.receive(), !datagram.isEmpty {
                    total += datagram.count
                    let roll = Int.random(in: 0..<oneIn, using: &dice)
                    if roll == 0 { held.append(datagram) }
                    guard roll > 1, total < darkAfter, passes(datagram.count, seed == 0) else { continue }
                    for bytes in [datagram] + held + (roll == 2 ? [datagram] : []) { try? to.send(bytes) }
                    held = []
                }
            }
        }
    }

    deinit {
        near.shutDown()
        far.shutDown()
    }

    var port: UInt16 { near.local.port }
}

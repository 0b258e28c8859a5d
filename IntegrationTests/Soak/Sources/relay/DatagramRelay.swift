import Foundation

/// Passes UDP from 127.0.0.5 to the same port of 127.0.0.9. For two seconds in every eight it drops every datagram, so
/// QUIC goes dark in handshakes and on open connections while TCP to the address still works.
struct DatagramRelay {
    /// One client, and the socket that stands for it at the server.
    private struct Flow {
        let client: sockaddr_in
        let upstream: Socket
        var lastUse: ContinuousClock.Instant
    }

    private let listener: Socket
    private let start = ContinuousClock.now
    /// By the client's port.
    private var flows: [UInt16: Flow] = [:]

    init(port: UInt16) { listener = Socket(boundTo: 5, port: port, type: SOCK_DGRAM) }

    mutating func run() {
        let buffer = UnsafeMutableRawBufferPointer.allocate(byteCount: 64 << 10, alignment: 1)
        while true {
            let open = Array(flows.values)
            var watched = (open.map(\.upstream) + [listener]).map {
                pollfd(fd: $0.descriptor, events: Int16(POLLIN), revents: 0)
            }
            poll(&watched, nfds_t(watched.count), -1)
            for (flow, watch) in zip(open, watched) where watch.revents != 0 {
                while let (bytes, _) = flow.upstream.receiveDatagram(into: buffer) {
                    if !dropsDatagram() { listener.send(bytes, to: flow.client) }
                }
            }
            while let (bytes, client) = listener.receiveDatagram(into: buffer) {
                if !dropsDatagram() { _ = upstream(for: client).send(bytes) }
            }
            for (port, flow) in flows where flow.lastUse < .now - .seconds(10) {
                close(flow.upstream.descriptor)
                flows[port] = nil
            }
        }
    }

    private mutating func upstream(for client: sockaddr_in) -> Socket {
        let socket = flows[client.sin_port]?.upstream ?? Socket(connectedTo: 9, port: listener.port, type: SOCK_DGRAM)
        flows[client.sin_port] = Flow(client: client, upstream: socket, lastUse: .now)
        return socket
    }

    private func dropsDatagram() -> Bool {
        guard !Fault.isCalm.load(ordering: .relaxed), (.now - start).components.seconds % 8 >= 6 else { return false }
        Fault.droppedDatagrams.add(1, ordering: .relaxed)
        return true
    }
}

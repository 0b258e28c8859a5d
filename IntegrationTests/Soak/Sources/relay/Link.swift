import Dice
import Foundation
import Synchronization

/// One way for the network to misbehave, and how often it has.
final class Fault: Sendable {
    enum Kind: String, CaseIterable {
        case reset, stall, halfClose, drip, blackHole
    }

    static let all = Kind.allCases.map(Fault.init)
    static let isCalm = Atomic(false)
    static let droppedDatagrams = Atomic(0)

    let kind: Kind
    let count = Atomic(0)

    private init(_ kind: Kind) { self.kind = kind }
}

/// One relayed connection, with a thread for each direction. It closes when both have ended.
final class Link: Sendable {
    private let client: Socket
    private let server: Socket

    /// While the server is down, the client is reset.
    init?(client: Socket, upstream: String) {
        guard let server = Socket(connectedTo: upstream) else {
            client.reset()
            close(client.descriptor)
            return nil
        }
        self.client = client
        self.server = server
    }

    deinit {
        close(client.descriptor)
        close(server.descriptor)
    }

    func start(dice: inout Dice) {
        // Fewer bytes go up than down, so faults lie closer together there.
        for (source, sink, spacing) in [(client, server, 4 << 20), (server, client, 16 << 20)] {
            Thread.detachNewThread { [dice = dice.split()] in
                var pump = Pump(link: self, source: source, sink: sink, spacing: spacing, dice: dice)
                pump.run()
            }
        }
    }

    fileprivate func reset() {
        client.reset()
        server.shutDown(SHUT_RDWR)
    }

    fileprivate func isClient(_ socket: Socket) -> Bool { socket.descriptor == client.descriptor }
}

/// Copies one direction. Faults strike at a byte, so they land inside handshakes, records, frames and heads alike.
private struct Pump {
    let link: Link
    let source: Socket
    let sink: Socket
    let spacing: Int
    var dice: Dice
    var untilFault = 0
    var bytesToDrip = 0
    var isDiscarding = false

    mutating func run() {
        let buffer = UnsafeMutableRawBufferPointer.allocate(byteCount: 64 << 10, alignment: 1)
        defer { buffer.deallocate() }
        untilFault = dice.roll(0...(dice.oneIn(12) ? 2000 : spacing))
        while case let count = recv(source.descriptor, buffer.baseAddress, buffer.count, 0), count != 0 {
            guard count > 0 else { return link.reset() }
            forward(buffer[..<count])
        }
        // A black hole keeps the server's close from the client too.
        if !isDiscarding || link.isClient(source) { sink.shutDown(SHUT_WR) }
    }

    private mutating func forward(_ bytes: Slice<UnsafeMutableRawBufferPointer>) {
        var rest = bytes
        while !rest.isEmpty, !isDiscarding {
            let piece = rest.prefix(min(untilFault, bytesToDrip > 0 ? 1 : .max))
            // What the server said before it stopped listening must still get through.
            guard sink.send(piece) else { return link.isClient(sink) ? link.reset() : () }
            rest = rest.dropFirst(piece.count)
            untilFault -= piece.count
            if bytesToDrip > 0 {
                bytesToDrip -= 1
                usleep(50)
            }
            if untilFault == 0 { strike() }
        }
    }

    private mutating func strike() {
        untilFault = dice.roll(1...spacing)
        guard !Fault.isCalm.load(ordering: .relaxed) else { return }
        let fault = dice.pick(Fault.all)
        fault.count.add(1, ordering: .relaxed)
        switch fault.kind {
        case .reset: link.reset()
        case .stall: usleep(UInt32(dice.size(bits: 10) * 1000))
        case .halfClose: sink.shutDown(SHUT_WR)
        case .drip: bytesToDrip = dice.roll(1...400)
        case .blackHole: break
        }
        isDiscarding = fault.kind != .stall && fault.kind != .drip
    }
}

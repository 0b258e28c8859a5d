import Dice
import Foundation

/// Usage: relay SEED UPSTREAM...
///
/// Gives each upstream, a Unix socket, a port on 127.0.0.2 to 127.0.0.8 and prints the ports on one line. The first
/// four addresses are relayed with faults, .6 drops every SYN, .7 refuses and .8 leads to UPSTREAM-sick. A line on standard
/// input ends the faults. The end of the input ends the relay, which then prints how often each fired. The first
/// upstream's port also has a `DatagramRelay`.
@main enum Relay {
    static func main() {
        var dice = Dice(seed: UInt64(CommandLine.arguments[1])!)
        let ports = CommandLine.arguments.dropFirst(2).map { serve($0, dice: &dice) }
        Thread.detachNewThread { [relay = DatagramRelay(port: ports[0])] in
            var relay = relay
            relay.run()
        }
        FileHandle.standardOutput.write(Data((ports.map(String.init).joined(separator: " ") + "\n").utf8))
        while readLine() != nil { Fault.isCalm.store(true, ordering: .relaxed) }
        for fault in Fault.all { print("fault\trelay: \(fault.kind)\t\(fault.count.load(ordering: .relaxed))") }
        print("fault\trelay: datagram dropped\t\(Fault.droppedDatagrams.load(ordering: .relaxed))")
    }

    private static func serve(_ upstream: String, dice: inout Dice) -> UInt16 {
        // The kernel picks a port that is free on one address. Nothing else is likely to use the others.
        let refusing = Socket(boundTo: 7, port: 0)
        let port = refusing.port
        // A listener whose queue is full, and that never accepts.
        let silent = Socket(boundTo: 6, port: port)
        listen(silent.descriptor, 0)
        _ = Socket(connectedTo: 6, port: port)

        for host: UInt8 in [2, 3, 4, 5, 8] {
            let listener = Socket(boundTo: host, port: port)
            listen(listener.descriptor, 1024)
            Thread.detachNewThread { [dice = dice.split()] in
                var dice = dice
                while true {
                    Link(client: listener.accept(), upstream: upstream + (host == 8 ? "-sick" : ""))?.start(dice: &dice)
                }
            }
        }
        return port
    }
}

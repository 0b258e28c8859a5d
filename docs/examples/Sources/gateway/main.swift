// Relays HTTP requests to the instances of a service, which have ports of their own, and shows its figures at /metrics.
// Bodies stream both ways, so a slow reader holds its instance back, and events arrive as they are sent.

import DirectHTTP
import Glibc

let arguments = CommandLine.arguments
guard arguments.count >= 4, let port = UInt16(arguments[1]) else {
    print("Usage: gateway PORT SERVICE-URL ADDRESS:PORT...")
    exit(2)
}

do {
    let gateway = try Gateway(service: DirectURL(arguments[2]), instances: arguments[3...].map { try Endpoint($0) })
    let listener = try Socket(listeningOn: port)
    while true {
        let caller = try await listener.accept()
        // A body that breaks off closes the socket without its last chunk, so it never looks whole.
        Task { try? await caller.serve(gateway.respond) }
    }
} catch {
    print(error)
    exit(1)
}

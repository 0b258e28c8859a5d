import Dice
import DirectHTTP
import Synchronization

/// Reloads a running client's anchors from a file, and counts the policies that are still in memory.
enum TrustRotation {
    /// Lives as long as the policy whose handler holds it.
    private final class Marker: Sendable {
        init() { livePolicies.add(1, ordering: .relaxed) }

        deinit { livePolicies.subtract(1, ordering: .relaxed) }
    }

    private static let livePolicies = Atomic(0)

    /// A handler moves the verification into a task, so only half of the policies have one.
    static func rotate(_ client: DirectClient, setup: Setup, dice: inout Dice) {
        let file = setup.folder + dice.pick(["/ca.pem", "/ca-bundle.pem"])
        let marker = dice.oneIn(2) ? Marker() : nil
        try! client.updateTrust { trust in
            trust.defaultPolicy.anchors = try TrustAnchors(file: file)
            trust.defaultPolicy.handler = marker.map { marker in
                TrustHandler { _ in withExtendedLifetime(marker) { .useDefault } }
            }
        }
        Tally.count(.trustRotated)
    }

    /// Once the clients have policies without a marker and their old connections have closed, none may be left.
    static func requireNoneKept(by clients: [DirectClient]) async {
        for client in clients { client.updateTrust { $0.defaultPolicy.handler = nil } }
        for _ in 0..<2000 {
            if livePolicies.load(ordering: .relaxed) == 0 { return }
            try? await Task.sleep(for: .milliseconds(10))
        }
        fail("\(livePolicies.load(ordering: .relaxed)) replaced trust policies are still in memory")
    }
}

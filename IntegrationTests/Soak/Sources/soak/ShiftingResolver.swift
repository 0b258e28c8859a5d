import Dice
import DirectHTTP
import Synchronization

/// Answers with other addresses of the relay each time, some of them dead or sick, and now and then late or not at
/// all. For three seconds in every twenty it is silent.
final class ShiftingResolver: AddressResolver {
    static let silent = address(6)
    static let refusing = address(7)
    static let isCalm = Atomic(false)
    private static let sick = address(8)
    private static let start = ContinuousClock.now
    private static let working = (2...5).map(address)

    let name = "shifting"
    private let state: Mutex<(dice: Dice, last: [IPAddress])>

    init(dice: Dice) { state = Mutex((dice, [])) }

    func resolve(_ host: String) async throws -> ResolverAnswer {
        var dice = state.withLock { $0.dice.split() }
        let isCalm = Self.isCalm.load(ordering: .relaxed)
        if !isCalm, (.now - Self.start).components.seconds % 20 >= 17 {
            Tally.count(Event.resolverSilent)
            // Just past the resolver's timeout, since a cancelled sleep keeps its task's memory until it would have ended.
            try await Task.sleep(for: .seconds(5))
        }
        if dice.oneIn(4) { try await Task.sleep(for: .milliseconds(dice.size(bits: 7))) }
        if dice.oneIn(10) {
            Tally.count(Event.resolverFailed)
            throw DirectError(.resolverFailed, "this failure is on purpose")
        }
        var addresses = Array(Self.working.shuffled(using: &dice).prefix(dice.roll(2...4)))
        if dice.oneIn(3) { addresses.insert(dice.pick([Self.silent, Self.refusing]), at: 0) }
        if !isCalm, dice.oneIn(6) { addresses.insert(Self.sick, at: 0) }
        let previous = state.withLock { exchange(&$0.last, with: addresses) }
        if !previous.allSatisfy(addresses.contains) { Tally.count(Event.addressWithdrawn) }
        return ResolverAnswer(addresses: addresses, lifetime: .milliseconds(dice.roll(100...1500)))
    }

    private static func address(_ host: UInt8) -> IPAddress { IPAddress(bytes: [127, 0, 0, host])! }
}

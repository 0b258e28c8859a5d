/// SplitMix64. A seed fixes what each worker and connection chooses, though not how their timing interleaves.
package struct Dice: RandomNumberGenerator, Sendable {
    private var state: UInt64

    package init(seed: UInt64) { state = seed }

    package mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        var value = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
        value = (value ^ (value >> 27)) &* 0x94D0_49BB_1331_11EB
        return value ^ (value >> 31)
    }

    /// Dice for another thread or task.
    package mutating func split() -> Dice { Dice(seed: next()) }

    package mutating func roll(_ range: ClosedRange<Int>) -> Int { Int.random(in: range, using: &self) }

    package mutating func oneIn(_ count: Int) -> Bool { roll(1...count) == 1 }

    package mutating func pick<Choice>(_ choices: [Choice]) -> Choice { choices[roll(0...choices.count - 1)] }

    /// From 1 to 2 to the power of `bits`, with each order of magnitude as likely as the next.
    package mutating func size(bits: Int) -> Int { roll(1...1 << roll(1...bits)) }
}

extension BinaryInteger {
    /// The lowest `count` bytes, in network order.
    @inlinable package func bigEndianBytes(_ count: Int) -> [UInt8] {
        (0..<count).reversed().map { UInt8(truncatingIfNeeded: self >> (8 * $0)) }
    }
}

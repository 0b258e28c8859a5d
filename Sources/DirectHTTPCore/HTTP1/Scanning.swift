/// Searches that look at sixteen bytes at a time. Each returns `count` if it finds nothing.
///
/// Both sides of each operator are vectors: with a scalar on one side, Swift 6.3 compiles a loop over the lanes.
extension UnsafeRawBufferPointer {
    private typealias Vector = SIMD16<UInt8>

    /// The first byte that is CR or lower, which covers CR, LF and NUL.
    @inline(__always) package func indexOfLowByte(from start: Int) -> Int {
        var index = skipVectors(from: start, reach: 0) { vector(at: $0) .<= Vector(repeating: .carriageReturn) }
        while index < count, self[index] > .carriageReturn { index &+= 1 }
        return index
    }

    /// The first byte that is not part of a token.
    @inline(__always) package func indexOfTokenEnd(from start: Int) -> Int {
        var index = skipVectors(from: start, reach: 0) { index in
            let bytes = vector(at: index)
            let isNoLetter =
                (bytes &- Vector(repeating: 0x41) .>= Vector(repeating: 26))
                .& (bytes &- Vector(repeating: 0x61) .>= Vector(repeating: 26))
            return isNoLetter .& (bytes .!= Vector(repeating: UInt8(ascii: "-")))
        }
        while index < count, self[index].isToken { index &+= 1 }
        return index
    }

    /// The first line feed that an empty line may follow.
    @inline(__always) func indexOfPossibleLastLineEnd(from start: Int) -> Int {
        var index = skipVectors(from: start, reach: 1) {
            (vector(at: $0) .== Vector(repeating: .lineFeed))
                .& (vector(at: $0 &+ 1) .<= Vector(repeating: .carriageReturn))
        }
        while index < count, self[index] != .lineFeed { index &+= 1 }
        return index
    }

    /// Whether there is a control character other than a tab. The last vector may overlap the one before it.
    var hasControl: Bool {
        guard count >= Vector.scalarCount else { return contains { $0.isControl && $0 != .tab } }
        func matches(at index: Int) -> SIMDMask<Vector.MaskStorage> {
            let bytes = vector(at: index)
            let isLow = (bytes .< Vector(repeating: .space)) .& (bytes .!= Vector(repeating: .tab))
            return isLow .| (bytes .== Vector(repeating: 0x7F))
        }
        let last = count - Vector.scalarCount
        return skipVectors(from: 0, reach: 0, matches: matches) <= last
            || skipVectors(from: last, reach: 0, matches: matches) < count
    }

    /// Counts the line feeds.
    var lineCount: Int {
        var lines = 0
        var index = 0
        while index &+ Vector.scalarCount <= count {
            let halves = unsafeBitCast(vector(at: index) .== Vector(repeating: .lineFeed), to: SIMD2<UInt64>.self)
            // Each match is a byte of ones. The product adds up one bit of each in its top byte.
            let ones: UInt64 = 0x0101_0101_0101_0101
            lines &+= Int(truncatingIfNeeded: (((halves.x & ones) &+ (halves.y & ones)) &* ones) &>> 56)
            index &+= Vector.scalarCount
        }
        return lines + self[index...].count { $0 == .lineFeed }
    }

    @inline(__always) private func vector(at index: Int) -> Vector {
        loadUnaligned(fromByteOffset: index, as: Vector.self)
    }

    /// Stops at the first match, or where too few bytes are left for `matches`, which reads `reach` beyond its vector.
    @inline(__always) private func skipVectors(
        from start: Int, reach: Int, matches: (Int) -> SIMDMask<Vector.MaskStorage>
    ) -> Int {
        var index = start
        while index &+ Vector.scalarCount &+ reach <= count {
            let halves = unsafeBitCast(matches(index), to: SIMD2<UInt64>.self)
            if halves.x != 0 { return index &+ halves.x.littleEndian.trailingZeroBitCount &>> 3 }
            if halves.y != 0 { return index &+ 8 &+ halves.y.littleEndian.trailingZeroBitCount &>> 3 }
            index &+= Vector.scalarCount
        }
        return index
    }
}

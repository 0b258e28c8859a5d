/// Character classes of RFC 9110, section 5.6, and the WHATWG URL standard.
extension UInt8 {
    @inlinable package static var tab: UInt8 { 0x09 }
    @inlinable package static var lineFeed: UInt8 { 0x0A }
    @inlinable package static var carriageReturn: UInt8 { 0x0D }
    @inlinable package static var space: UInt8 { 0x20 }

    @inlinable package var isBlank: Bool { self == .space || self == .tab }
    @inlinable package var isDigit: Bool { self &- 0x30 < 10 }
    @inlinable package var isLetter: Bool { (self | 0x20) &- 0x61 < 26 }
    @inlinable package var isControl: Bool { self < 0x20 || self == 0x7F }
    @inlinable package var lowercased: UInt8 { self &- 0x41 < 26 ? self | 0x20 : self }

    @inlinable package var isToken: Bool {
        let mask: UInt64 = self < 64 ? 0x03FF_6CFA_0000_0000 : 0x57FF_FFFF_C7FF_FFFE
        return self < 128 && (mask &>> UInt64(self)) & 1 == 1
    }

    @inlinable package var hexValue: UInt8? {
        if isDigit { return self &- 0x30 }
        let letter = (self | 0x20) &- 0x61
        return letter < 6 ? letter &+ 10 : nil
    }

    /// Lets a byte be compared with, or switched over, a character literal.
    @inlinable package static func ~= (pattern: Unicode.Scalar, byte: UInt8) -> Bool { pattern.value == UInt32(byte) }

    @inlinable package func isOne(of characters: StaticString) -> Bool {
        characters.withUTF8Buffer { $0.contains(self) }
    }
}

extension Collection<UInt8> {
    @inlinable package func equalsIgnoringCase(_ text: String) -> Bool {
        count == text.utf8.count && elementsEqual(text.utf8) { $0.lowercased == $1.lowercased }
    }

    /// The value of a run of digits. Signs, blanks and numbers that overflow give nil.
    @inlinable package var decimalValue: Int? {
        guard !isEmpty else { return nil }
        var value = 0
        for byte in self {
            guard byte.isDigit, value <= (Int.max - 9) / 10 else { return nil }
            value = value * 10 + Int(byte - 0x30)
        }
        return value
    }
}

extension BidirectionalCollection<UInt8> {
    @inlinable package func trimming(while isTrimmed: (UInt8) -> Bool = { $0.isBlank }) -> SubSequence {
        var rest = drop(while: isTrimmed)
        while let last = rest.last, isTrimmed(last) { rest = rest.dropLast() }
        return rest
    }
}

extension UnsafeRawBufferPointer {
    /// For a range that is known to lie within the bytes.
    @inlinable @inline(__always) package func part(_ range: Range<Int>) -> UnsafeRawBufferPointer {
        assert(range.lowerBound >= 0 && range.upperBound <= count)
        return UnsafeRawBufferPointer(
            start: baseAddress?.advanced(by: range.lowerBound), count: range.upperBound &- range.lowerBound)
    }

    @inlinable @inline(__always) package var trimmed: UnsafeRawBufferPointer {
        var start = 0
        var end = count
        while start < end, self[start].isBlank { start &+= 1 }
        while start < end, self[end &- 1].isBlank { end &-= 1 }
        return part(start..<end)
    }

    /// Compares with a word of lower-case letters, digits and hyphens, ignoring case.
    @inlinable @inline(__always) package func matches(_ word: StaticString) -> Bool {
        guard count == word.utf8CodeUnitCount else { return false }
        let (size, word) = (word.utf8CodeUnitCount, UnsafeRawPointer(word.utf8Start))
        guard size >= 8 else {
            return (0..<size).allSatisfy { self[$0].lowercased == word.load(fromByteOffset: $0, as: UInt8.self) }
        }
        // Of the word's bytes only letters have 0x40 set, and 0x20 is their case. The last eight bytes may overlap.
        for start in stride(from: 0, to: size, by: 8) {
            let offset = Swift.min(start, size - 8)
            let wanted = word.loadUnaligned(fromByteOffset: offset, as: UInt64.self)
            let caseBits = (wanted & 0x4040_4040_4040_4040) &>> 1
            guard loadUnaligned(fromByteOffset: offset, as: UInt64.self) | caseBits == wanted else { return false }
        }
        return true
    }

    @inline(__always) func isSameName(as other: UnsafeRawBufferPointer) -> Bool {
        guard count == other.count else { return false }
        for offset in 0..<count where self[offset].lowercased != other[offset].lowercased { return false }
        return true
    }

    /// Calls `body` with each member of a comma-separated list.
    @inline(__always) func forEachMember(_ body: (UnsafeRawBufferPointer) -> Void) {
        var start = 0
        for end in 0...count where end == count || "," ~= self[end] {
            body(part(start..<end).trimmed)
            start = end &+ 1
        }
    }
}

extension String {
    @inlinable @inline(__always) package func withBytes<Result>(_ body: (UnsafeRawBufferPointer) -> Result) -> Result {
        #if os(Linux)
            return utf8.span.withUnsafeBytes(body)
        #else
            // A string has no span before macOS 26.
            var text = self
            return text.withUTF8 { body(UnsafeRawBufferPointer($0)) }
        #endif
    }
}

import Glibc

/// The fuzzer's bytes, dealt out to a target. Whatever is asked for after the end is zero or empty.
struct Input: Sendable {
    /// Seed files write it as `\|`.
    private static let separator: UInt8 = 0x1F

    private var unread: ArraySlice<UInt8>

    init(_ bytes: [UInt8]) { unread = bytes[...] }

    var isEmpty: Bool { unread.isEmpty }

    mutating func byte() -> UInt8 { unread.popFirst() ?? 0 }

    /// In a seed, the digits 0 to 9 choose by position.
    mutating func choice<Option>(_ options: [Option]) -> Option { options[Int(byte() &- 0x30) % options.count] }

    mutating func flag() -> Bool { choice([false, true]) }

    mutating func bytes(_ count: Int) -> [UInt8] {
        defer { unread = unread.dropFirst(count) }
        return Array(unread.prefix(count))
    }

    /// All up to the next separator.
    mutating func field() -> [UInt8] {
        defer { _ = byte() }
        return bytes(unread.prefix { $0 != Self.separator }.count)
    }

    mutating func text() -> String { String(decoding: field(), as: UTF8.self) }

    mutating func rest() -> [UInt8] { bytes(unread.count) }
}

/// Numbers that depend on the input alone, so that a finding can be reproduced.
struct InputRandom: RandomNumberGenerator {
    private var state: UInt64

    init(_ bytes: [UInt8]) { state = bytes.reduce(1) { $0 &* 257 &+ UInt64($1) } }

    mutating func next() -> UInt64 {
        state = state &* 6_364_136_223_846_793_005 &+ 1
        return state ^ state >> 32
    }
}

extension [UInt8] {
    func cut(atMost longest: Int) -> [[UInt8]] {
        var input = Input(self)
        var random = InputRandom(self)
        var pieces = [[UInt8]]()
        while !input.isEmpty { pieces.append(input.bytes(.random(in: 1...longest, using: &random))) }
        return pieces
    }

    /// The ways to arrive other than whole: a byte at a time, and in pieces on both sides of a vector's width.
    var splits: [[[UInt8]]] { [cut(atMost: 1), cut(atMost: 48)] }

    /// Far quicker than an instrumented loop.
    func hasPrefix(_ other: [UInt8]) -> Bool { other.count <= count && memcmp(self, other, other.count) == 0 }

    /// Some length short of the whole.
    var shorterCount: Int {
        var random = InputRandom(self)
        return .random(in: 0..<Swift.max(1, count), using: &random)
    }

    /// Lends a copy with no spare capacity behind it, so that the sanitizer sees a read of one byte too many.
    func withExactBuffer<Result, Failure>(_ body: (inout UnsafeRawBufferPointer) throws(Failure) -> Result)
        throws(Failure) -> Result
    {
        let copy = UnsafeMutableRawBufferPointer.allocate(byteCount: count, alignment: 1)
        defer { copy.deallocate() }
        withUnsafeBytes { copy.copyMemory(from: $0) }
        var bytes = UnsafeRawBufferPointer(copy)
        return try body(&bytes)
    }

    init(bigEndian number: Int, width: Int) {
        self = (0..<width).reversed().map { UInt8(truncatingIfNeeded: number >> (8 * $0)) }
    }
}

extension Collection<UInt8> {
    var text: String { String(decoding: self, as: UTF8.self) }
    var bigEndianValue: Int { reduce(0) { $0 << 8 | Int($1) } }
}

extension String {
    var bytes: [UInt8] { Array(utf8) }
}

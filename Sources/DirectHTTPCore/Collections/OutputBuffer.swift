/// Growable bytes that are written, sent and cleared many times without allocating again.
@usableFromInline package final class OutputBuffer {
    @usableFromInline var base: UnsafeMutableRawPointer
    @usableFromInline var capacity: Int
    @usableFromInline var end = 0

    package init(capacity: Int) {
        self.capacity = capacity
        base = .allocate(byteCount: capacity, alignment: 16)
    }

    deinit { base.deallocate() }

    @inlinable package var count: Int { end }

    /// Valid until the next call that adds bytes.
    @inlinable package var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: base, count: end) }

    @inlinable package func removeAll() { end = 0 }

    /// Room for `count` more bytes, which become content through `commit`.
    @inlinable @inline(__always) package func space(_ count: Int) -> UnsafeMutableRawBufferPointer {
        if capacity - end < count { grow(toHold: end + count) }
        return UnsafeMutableRawBufferPointer(start: base + end, count: count)
    }

    @inlinable package func commit(_ count: Int) { end += count }

    @inlinable @inline(__always) package func append(_ bytes: UnsafeRawBufferPointer) {
        space(bytes.count).copyMemory(from: bytes)
        end += bytes.count
    }

    @inlinable @inline(__always) package func append(literal: StaticString) {
        append(UnsafeRawBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount))
    }

    @inlinable package func append(_ text: String) { text.withBytes(append) }

    @usableFromInline func grow(toHold count: Int) { resize(to: max(count, capacity * 2)) }

    package func resize(to size: Int) {
        capacity = max(size, end)
        let larger = UnsafeMutableRawPointer.allocate(byteCount: capacity, alignment: 16)
        larger.copyMemory(from: base, byteCount: end)
        base.deallocate()
        base = larger
    }
}

extension UnsafeRawBufferPointer {
    @inlinable package static var empty: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: nil, count: 0) }

    /// Splits off up to `count` leading bytes.
    @inlinable package mutating func take(_ count: Int) -> UnsafeRawBufferPointer {
        let taken = Swift.min(count, self.count)
        defer { self = UnsafeRawBufferPointer(start: baseAddress?.advanced(by: taken), count: self.count - taken) }
        return UnsafeRawBufferPointer(start: baseAddress, count: taken)
    }
}

extension [UInt8] {
    /// One `memcpy`, which the generic `append(contentsOf:)` does not guarantee for raw buffers.
    @inlinable package mutating func append(bytes: UnsafeRawBufferPointer) {
        append(contentsOf: bytes.assumingMemoryBound(to: UInt8.self))
    }
}

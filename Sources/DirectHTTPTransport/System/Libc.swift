import CDirectSystem

/// C's allocator, for memory that a C library frees or resizes.
enum Heap {
    static func allocate(_ size: Int) -> UnsafeMutableRawPointer? { malloc(size) }
    static func allocateZeroed(_ count: Int, of size: Int) -> UnsafeMutableRawPointer? { calloc(count, size) }
    static func resize(_ block: UnsafeMutableRawPointer?, to size: Int) -> UnsafeMutableRawPointer? {
        realloc(block, size)
    }
    static func release(_ block: UnsafeMutableRawPointer?) { free(block) }
    static func usableSize(of block: UnsafeMutableRawPointer) -> Int { direct_block_size(block) }
}

/// Fills up to 256 bytes in one call, where Swift's generator makes one for each word.
func fillRandomly(_ buffer: UnsafeMutableRawBufferPointer) -> Bool { direct_random(buffer.baseAddress, buffer.count) }

/// Differs from that of every other running thread, and is never zero.
@inline(__always) package func currentThread() -> UInt { direct_thread() }

extension Double {
    package var decimalLogarithm: Double { log10(self) }

    package static func powerOfTen(_ exponent: Double) -> Double { pow(10, exponent) }
}

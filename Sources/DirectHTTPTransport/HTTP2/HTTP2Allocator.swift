import CDirectNGHTTP2

/// A session's memory. nghttp2 allocates and frees two small strings for each header that it decodes, so a few freed
/// blocks are kept for the next ones. That spares a service call 30 allocations and 2,000 instructions.
///
/// A block is known by its usable size, so any that `malloc` gave can be kept, and any that is kept can be freed.
struct HTTP2Allocator: ~Copyable {
    private struct Spares {
        var first: UnsafeMutableRawPointer?
        var count = 0
    }

    private static let blockSize = 136
    /// An allocator may round a size up to its alignment.
    private static var usableSizes: Range<Int> { blockSize..<blockSize + 16 }
    private static let maxSpares = 8

    private let spares = UnsafeMutablePointer<Spares>.allocate(capacity: 1)

    init() { spares.initialize(to: Spares()) }

    deinit {
        while let block = Self.take(from: spares) { Heap.release(block) }
        spares.deallocate()
    }

    var callbacks: nghttp2_mem {
        nghttp2_mem(
            mem_user_data: spares,
            malloc: { size, context in
                guard size <= HTTP2Allocator.blockSize, let context else { return Heap.allocate(size) }
                return HTTP2Allocator.take(from: context.assumingMemoryBound(to: Spares.self))
                    ?? Heap.allocate(HTTP2Allocator.blockSize)
            },
            free: { block, context in
                guard let block, let spares = context?.assumingMemoryBound(to: Spares.self),
                    spares.pointee.count < HTTP2Allocator.maxSpares,
                    HTTP2Allocator.usableSizes.contains(Heap.usableSize(of: block))
                else { return Heap.release(block) }
                block.storeBytes(of: spares.pointee.first, as: UnsafeMutableRawPointer?.self)
                spares.pointee = Spares(first: block, count: spares.pointee.count + 1)
            },
            calloc: { count, size, _ in Heap.allocateZeroed(count, of: size) },
            realloc: { block, size, _ in Heap.resize(block, to: size) })
    }

    private static func take(from spares: UnsafeMutablePointer<Spares>) -> UnsafeMutableRawPointer? {
        guard let block = spares.pointee.first else { return nil }
        spares.pointee = Spares(first: block.load(as: UnsafeMutableRawPointer?.self), count: spares.pointee.count - 1)
        return block
    }
}

import Synchronization

/// Decoder states that a loop's responses share, since a new one costs more than a small body does.
package final class DecoderPool: Sendable {
    private static let maxKept = 4
    /// Caps preallocation from gzip's trailer, which is untrusted.
    private static let maxWholeSize = 8 << 20

    /// Unchecked: a decompressor is used by nobody while it is here, and by one reader after that.
    private struct Idle<Value>: @unchecked Sendable {
        let coding: ContentCoding
        let decompressor: Value
    }

    private let idle = Mutex<[Idle<any Decompressor>]>([])
    private let gzip = Mutex<Idle<Gzip>?>(nil)

    package init() {}

    /// Inflates a body in one step, into one allocation of the size that its trailer states. Nil leaves anything
    /// else, and the reason for a failure, to a `DecoderStack`.
    package func gunzip(_ coded: [UInt8], upTo limit: Int) -> [UInt8]? {
        guard coded.count > 18 else { return nil }
        let size = Int(
            coded.withUnsafeBytes {
                UInt32(littleEndian: $0.loadUnaligned(fromByteOffset: $0.count - 4, as: UInt32.self))
            })
        guard size > 0, size <= min(limit, Self.maxWholeSize) else { return nil }
        let entry = gzip.withLock { $0.take() } ?? Idle(coding: .gzip, decompressor: Gzip())
        defer { gzip.withLock { $0 = entry } }
        let body = [UInt8](unsafeUninitializedCapacity: size) { buffer, count in
            let output = UnsafeMutableRawBufferPointer(start: buffer.baseAddress, count: size)
            count = coded.withUnsafeBytes { entry.decompressor.decodeWhole($0, into: output) } ? size : 0
        }
        return body.isEmpty ? nil : body
    }

    func take(_ coding: ContentCoding) -> any Decompressor {
        idle.withLock { idle in idle.lastIndex { $0.coding == coding }.map { idle.remove(at: $0) } }?.decompressor
            ?? coding.makeDecompressor()
    }

    func put(_ decompressor: any Decompressor, for coding: ContentCoding) {
        decompressor.reset(windowLimit: 0)
        let entry = Idle(coding: coding, decompressor: decompressor)
        idle.withLock { idle in
            if idle.count == Self.maxKept { idle.removeFirst() }
            idle.append(entry)
        }
    }
}

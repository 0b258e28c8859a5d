import CDirectZlib

/// The checksum of gzip, kept up as bytes pass.
package struct CRC32: Sendable {
    package private(set) var value: UInt32 = 0

    package init(of bytes: [UInt8] = []) { add(bytes) }

    package mutating func add(_ bytes: [UInt8]) {
        if !bytes.isEmpty { value = UInt32(truncatingIfNeeded: crc32_z(UInt(value), bytes, bytes.count)) }
    }
}

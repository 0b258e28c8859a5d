/// Checks UTF-8 in pieces, and fails at the first byte that cannot be right (RFC 3629, section 4).
struct UTF8Check {
    private var missing = 0
    private var next: ClosedRange<UInt8> = 0x80...0xBF

    var isAtBoundary: Bool { missing == 0 }

    mutating func accepts(_ bytes: UnsafeRawBufferPointer) -> Bool {
        for byte in bytes where byte >= 0x80 || missing > 0 {
            if missing > 0 {
                guard next.contains(byte) else { return false }
                missing -= 1
                next = 0x80...0xBF
                continue
            }
            guard (0xC2...0xF4).contains(byte) else { return false }
            missing = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3
            next =
                (byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80)...(byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF)
        }
        return true
    }
}

/// Arguments and file names are bytes. As with Python's `surrogateescape`, a byte that is not UTF-8 is carried through
/// a string as a scalar of its own: one of the last 128 of private use.
extension String {
    /// `rawBytes` gives back exactly `bytes`.
    package init(rawBytes bytes: some Collection<UInt8>) {
        if !bytes.contains(0xF4), let text = String(validating: bytes, as: UTF8.self) {
            self = text
            return
        }
        self.init()
        var rest = Array(bytes)[...]
        while let first = rest.first {
            let length = Swift.max(1, (~first).leadingZeroBitCount)
            if let text = String(validating: rest.prefix(length), as: UTF8.self),
                text.unicodeScalars.first?.rawByte == nil
            {
                self += text
                rest = rest.dropFirst(length)
            } else {
                unicodeScalars.append(Unicode.Scalar(Unicode.Scalar.rawByteBase + UInt32(first)) ?? "?")
                rest = rest.dropFirst()
            }
        }
    }

    package var rawBytes: [UInt8] {
        // Every scalar that stands for a byte starts with this one.
        guard utf8.contains(0xF4) else { return Array(utf8) }
        return unicodeScalars.flatMap { scalar in scalar.rawByte.map { [$0] } ?? Array(scalar.utf8) }
    }
}

extension Unicode.Scalar {
    fileprivate static let rawByteBase: UInt32 = 0x10_FF00

    /// The byte that `String(rawBytes:)` carries as this scalar.
    package var rawByte: UInt8? { value >= Self.rawByteBase + 0x80 ? UInt8(value - Self.rawByteBase) : nil }
}

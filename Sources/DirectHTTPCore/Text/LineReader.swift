/// The lines of a file, one at a time, so that a reader can stop at the first bad one. Blank lines are only counted.
package struct LineReader {
    /// Of the line that `next` last returned, from 1.
    package private(set) var number = 1
    private let bytes: [UInt8]
    private let longest: Int
    private var position = 0

    package init(_ bytes: [UInt8], longest: Int = 256 << 10) {
        self.bytes = bytes
        self.longest = longest
    }

    /// A line ends with CR, LF or both.
    package mutating func next() throws(DirectError) -> ArraySlice<UInt8>? {
        var start = position
        var isBlank = true
        var isBinary = false
        bytes.withUnsafeBufferPointer { buffer in
            guard let base = buffer.baseAddress else { return }
            let count = buffer.count
            while position < count, position - start <= longest, !isBinary {
                let byte = base[position]
                if byte > 0x20 {
                    isBlank = false
                } else if byte == 0x0A || byte == 0x0D {
                    guard isBlank else { return }
                    if byte == 0x0D || position == 0 || base[position - 1] != 0x0D { number += 1 }
                    start = position + 1
                } else {
                    isBinary = byte == 0
                }
                position += 1
            }
        }
        guard !isBinary else {
            throw DirectError(.fileFailed, "line \(number) is binary, or UTF-16, so save the file as UTF-8")
        }
        guard position - start <= longest else {
            throw DirectError(.fileFailed, "line \(number) is longer than the limit of \(longest.sizeText)")
        }
        // Files that were joined keep their byte-order marks.
        return isBlank ? nil : bytes[start..<position].trimmingPrefix([0xEF, 0xBB, 0xBF])
    }
}

extension Int {
    /// For a limit on a number of bytes.
    package var sizeText: String {
        isMultiple(of: 1 << 20) ? "\(self >> 20) MiB" : isMultiple(of: 1 << 10) ? "\(self >> 10) KiB" : "\(self) bytes"
    }
}

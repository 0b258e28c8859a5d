/// Reads the big-endian numbers, counted fields and names that DNS and TLS are made of.
package struct WireReader {
    package struct Malformed: Error {
        package init() {}
    }

    private let message: [UInt8]
    package private(set) var offset = 0

    package init(message: some Sequence<UInt8>) { self.message = Array(message) }

    var isAtEnd: Bool { offset == message.count }

    /// A field after its length, which takes `byteCount` bytes.
    mutating func field(_ byteCount: Int) throws(Malformed) -> ArraySlice<UInt8> { try skip(number(byteCount)) }

    @discardableResult package mutating func skip(_ count: Int) throws(Malformed) -> ArraySlice<UInt8> {
        guard count <= message.count - offset else { throw Malformed() }
        offset += count
        return message[offset - count..<offset]
    }

    package mutating func number(_ byteCount: Int) throws(Malformed) -> Int {
        try skip(byteCount).reduce(0) { $0 << 8 | Int($1) }
    }

    /// In canonical spelling. Odd bytes are escaped, so that a label that holds a dot cannot pass for two.
    package mutating func name(allowsCompression: Bool = true) throws(Malformed) -> String {
        var cursor = self
        var text = [UInt8]()
        var length = 1
        var hasJumped = false
        // A name has at most 127 labels. The bound ends a cycle of pointers.
        for _ in 0..<256 {
            let count = try cursor.number(1)
            if count >= 0xC0, allowsCompression {
                let target = (count & 0x3F) << 8 | (try cursor.number(1))
                if !exchange(&hasJumped, with: true) { offset = cursor.offset }
                cursor.offset = target
                continue
            }
            guard count > 0 else {
                if !hasJumped { offset = cursor.offset }
                return String(decoding: text.dropLast(), as: UTF8.self)
            }
            length += count + 1
            guard count < 64, length <= 255 else { break }
            for byte in try cursor.skip(count) {
                if byte.isLetter || byte.isDigit || byte.isOne(of: "-_") {
                    text.append(byte.lowercased)
                } else {
                    text += "%\(String(hex: [byte]))".utf8
                }
            }
            text.append(UInt8(ascii: "."))
        }
        throw Malformed()
    }
}

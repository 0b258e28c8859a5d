/// A key or a token, which neither printing nor `dump` shows.
struct Secret: Sendable, CustomStringConvertible, CustomReflectable {
    let bytes: [UInt8]

    init(_ bytes: some Sequence<UInt8>) { self.bytes = Array(bytes) }

    var text: String { String(decoding: bytes, as: UTF8.self) }
    var description: String { "<hidden>" }
    var customMirror: Mirror { Mirror(self, children: []) }
}

extension Collection<UInt8> {
    /// The bytes that these hex digits spell.
    var decodedHex: [UInt8]? {
        let digits = compactMap(\.hexValue)
        guard digits.count == count, digits.count.isMultiple(of: 2) else { return nil }
        return stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] }
    }
}

extension BlockCipher {
    func seal(_ text: String, key: Secret) throws(DirectError) -> String {
        guard let sealed = seal(Array(text.utf8), key: key.bytes) else {
            throw DirectError(.resolverFailed, "this OpenSSL does not offer \(self)")
        }
        return String(hex: sealed)
    }
}

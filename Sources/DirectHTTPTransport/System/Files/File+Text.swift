import DirectHTTPCore
import DirectHTTPFoundation

extension File {
    /// The contents of a text file as UTF-8 without a byte-order mark.
    package static func decodeText(_ contents: consuming [UInt8]) throws(DirectError) -> [UInt8] {
        // The Foundation of macOS 15 would keep this one.
        if contents.starts(with: [0xEF, 0xBB, 0xBF]) { contents.removeFirst(3) }
        // Foundation reads the other marks, if told the size of a code unit. It would drop half a unit in silence.
        let (encoding, unit): (String.Encoding, Int) =
            contents.starts(with: [0xFF, 0xFE, 0, 0]) || contents.starts(with: [0, 0, 0xFE, 0xFF])
            ? (.utf32, 4)
            : contents.starts(with: [0xFF, 0xFE]) || contents.starts(with: [0xFE, 0xFF]) ? (.utf16, 2) : (.utf8, 1)
        guard contents.count.isMultiple(of: unit), let text = String(bytes: consume contents, encoding: encoding) else {
            throw DirectError(.fileFailed, "it is neither UTF-8 nor UTF-16 with a byte-order mark, so save it as UTF-8")
        }
        return Array(text.utf8)
    }
}

import CDirectSystem
import DirectHTTPCore

extension String {
    /// Converts with `iconv`, and replaces the bytes that `charset` has no meaning for. Nil if it is unknown.
    package init?(decoding bytes: [UInt8], charset: String) {
        // An empty name is the locale's charset to `iconv`, and a slash starts an option.
        guard !charset.isEmpty, charset.utf8.allSatisfy(\.isToken), let converter = iconv_open("UTF-8", charset),
            Int(bitPattern: converter) != -1
        else { return nil }
        defer { iconv_close(converter) }
        var text: [UInt8] = []
        bytes.withUnsafeBytes { bytes in
            withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16 << 10) { buffer in
                var input = UnsafeMutablePointer(mutating: bytes.assumingMemoryBound(to: CChar.self).baseAddress)
                var unread = bytes.count
                var isOver = false
                while !isOver {
                    var output = buffer.baseAddress
                    var room = buffer.count
                    // A last call without input yields what a converter holds back for a combining mark.
                    isOver = unread == 0
                    if isOver { input = nil }
                    let isInvalid = iconv(converter, &input, &unread, &output, &room) == -1 && direct_errno() != E2BIG
                    text.append(bytes: UnsafeRawBufferPointer(start: buffer.baseAddress, count: buffer.count - room))
                    guard isInvalid, unread > 0 else { continue }
                    text += "\u{FFFD}".utf8
                    input = input?.successor()
                    unread -= 1
                }
            }
        }
        self.init(decoding: text, as: UTF8.self)
    }
}

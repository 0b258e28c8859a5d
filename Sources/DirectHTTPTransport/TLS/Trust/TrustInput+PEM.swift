import CDirectOpenSSL
import DirectHTTPCore

extension TrustInput {
    /// A PEM block (RFC 7468), as OpenSSL read it.
    struct Block {
        let label: String
        let der: [UInt8]
        let isEncrypted: Bool
        /// The block and the text before it.
        let text: ArraySlice<UInt8>
    }

    static let pemAdvice = "PEM must be ASCII or UTF-8, with BEGIN and END lines, real line breaks and no indentation."

    /// Empty if the input is not PEM.
    func blocks() throws(DirectError) -> [Block] {
        // OpenSSL looks line by line, which takes seconds over a large file of short lines.
        guard bytes.contains(bytes: Array("-----BEGIN ".utf8)) else { return [] }
        var blocks: [Block] = []
        var rest = bytes[...]
        ERR_clear_error()
        while let block = OpenSSL.withBIO(reading: rest, { Self.readBlock(from: $0, over: rest) }) {
            blocks.append(block)
            rest = rest.dropFirst(block.text.count)
        }
        let failure = OpenSSL.takeError()
        guard failure.reason == PEM_R_NO_START_LINE else {
            throw error(
                "is damaged or cut short: PEM block \(blocks.count + 1) cannot be read (\(failure.text))",
                advice: Self.pemAdvice)
        }
        guard blocks.isEmpty || markersMatch(blockCount: blocks.count) else {
            throw error("is damaged: a PEM block has a malformed BEGIN or END line", advice: Self.pemAdvice)
        }
        return blocks
    }

    private static func readBlock(from source: OpaquePointer?, over text: ArraySlice<UInt8>) -> Block? {
        var label: UnsafeMutablePointer<CChar>?
        var headers: UnsafeMutablePointer<CChar>?
        var der: UnsafeMutablePointer<UInt8>?
        var count = 0
        guard PEM_read_bio(source, &label, &headers, &der, &count) == 1 else { return nil }
        defer {
            direct_OPENSSL_free(label)
            direct_OPENSSL_free(headers)
            direct_OPENSSL_free(der)
        }
        let name = OpenSSL.text(label) ?? ""
        return Block(
            label: name, der: Array(UnsafeBufferPointer(start: der, count: count)),
            isEncrypted: name.hasPrefix("ENCRYPTED") || headers?.pointee != 0,
            text: text.dropLast(BIO_ctrl_pending(source)))
    }

    /// OpenSSL skips a block whose BEGIN line is malformed, indented or in UTF-16 as if it were a comment.
    /// Only `#` may do that.
    private func markersMatch(blockCount: Int) -> Bool {
        var beginCount = 0
        var isInBlock = false
        for line in bytes.split(separator: .lineFeed) where line.contains(UInt8(ascii: "-")) {
            let line = line.filter { $0 > .space && $0 < 0x80 }.map(\.lowercased)
            let isComment = line.first == UInt8(ascii: "#")
            if line.contains("-----begin".utf8) {
                beginCount += isComment ? 0 : 1
                isInBlock = true
            } else if line.starts(with: "-----end".utf8) || (isComment && line.contains("-----end".utf8)) {
                guard isInBlock || isComment else { return false }
                isInBlock = false
            }
        }
        return beginCount == blockCount
    }
}

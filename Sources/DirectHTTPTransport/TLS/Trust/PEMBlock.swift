import DirectHTTPCore

/// What stands between a `BEGIN` and an `END` line (RFC 7468).
struct PEMBlock {
    let label: String
    var lines: [String] = []

    var der: [UInt8]? { Base64.decode(lines.joined().utf8) }
}

extension TrustInput {
    /// PEM is ASCII, so the other bytes are dropped rather than decoded. That reads UTF-16, files that
    /// were joined in different encodings, and the no-break spaces of a web page.
    var ascii: [UInt8] { bytes.filter { $0 > 0 && $0 < 0x80 } }

    /// Empty if the input is not PEM. Text around the blocks, indentation and blank lines do not matter.
    /// A block whose first line is commented out with `#` is passed over, as OpenSSL does.
    func blocks() throws(DirectError) -> [PEMBlock] {
        var blocks: [PEMBlock] = []
        var open: PEMBlock?
        var (isInComment, isPassingOver) = (false, false)
        // Splitting at the dashes also copes with files joined without a line end, and with a block on one line.
        for piece in ascii.split(separator: Array("-----".utf8)) {
            var text = String(decoding: piece, as: UTF8.self)
            // A block that was copied out of JSON or a variable has its line ends spelled out.
            if open != nil, piece.contains(UInt8(ascii: "\\")) {
                text = text.replacing("\\r", with: "\r").replacing("\\n", with: "\n")
            }
            let lines = text.utf8.split(omittingEmptySubsequences: false) { $0 == .lineFeed || $0 == .carriageReturn }
                .map { String(Substring($0)).trimmed }
            let marker = lines.count == 1 && piece.count < 80 ? text.uppercased() : ""
            if isInComment {
                isPassingOver = isPassingOver || marker.hasPrefix("BEGIN ")
            } else if marker.hasPrefix("BEGIN ") {
                guard open == nil else { break }
                (open, isPassingOver) = (PEMBlock(label: String(marker.dropFirst(6))), false)
            } else if marker.hasPrefix("END "), let block = open.take() {
                blocks.append(block)
            } else if marker.hasPrefix("END "), marker == text, !isPassingOver {
                throw error("is damaged: a \(String(marker.dropFirst(4)).printable) block has no BEGIN line")
            } else {
                open?.lines += lines.filter { !$0.isEmpty }
            }
            isInComment = open == nil && (lines.last?.hasPrefix("#") == true || (isInComment && lines.count == 1))
        }
        if let open { throw error("is cut short: its \(open.label.printable) block has no END line") }
        return blocks
    }
}

import CDirectOpenSSL
import DirectHTTPCore

/// Certificates, keys or lists as a user supplies them: PEM however it was saved, or DER.
struct TrustInput {
    struct Block {
        let label: String
        /// The lines between the two markers.
        var lines: [String] = []

        var der: [UInt8]? { Base64.decode(lines.joined().utf8) }
    }

    let bytes: [UInt8]
    /// How errors refer to the input.
    let name: String
    private let code: DirectError.Code

    init(bytes: [UInt8], failingWith code: DirectError.Code = .invalidTrustInput) throws(DirectError) {
        try self.init(bytes, name: "the data given", code: code)
    }

    init(file path: String, failingWith code: DirectError.Code = .invalidTrustInput) throws(DirectError) {
        let name = "the file \"\(path.printable)\""
        let contents: [UInt8]
        do { contents = try File.contents(of: path) } catch {
            throw DirectError(code, "\(name) cannot be read: \(error)")
        }
        try self.init(contents, name: name, code: code)
    }

    private init(_ bytes: [UInt8], name: String, code: DirectError.Code) throws(DirectError) {
        OpenSSL.start()
        self.bytes = bytes
        self.name = name
        self.code = code
        guard bytes.asSavedText.contains(where: { $0 > .space }) else { throw error("is empty") }
    }

    func error(_ predicate: String, advice: String? = nil) -> DirectError {
        DirectError(code, "\(name) \(predicate)", advice: advice)
    }

    /// Empty if the input is not PEM. Text around the blocks, indentation and blank lines do not matter.
    /// A block whose first line is commented out with `#` is passed over, as OpenSSL does.
    func blocks() throws(DirectError) -> [Block] {
        var blocks: [Block] = []
        var open: Block?
        var isInComment = false
        // Splitting at the dashes also copes with files joined without a line end, and with a block on one line.
        let text = String(peerBytes: bytes.asSavedText)
        for piece in text.utf8.split(separator: "-----".utf8).map({ String(decoding: $0, as: UTF8.self) }) {
            let lines = Array(piece.utf8).savedLines.map(\.trimmed)
            let marker = lines.count == 1 && piece.utf8.count < 80 && !isInComment ? piece.uppercased() : ""
            isInComment = open == nil && (lines.last?.hasPrefix("#") == true || (isInComment && lines.count == 1))
            if marker.hasPrefix("BEGIN "), open == nil {
                open = Block(label: String(marker.dropFirst(6)))
            } else if marker.hasPrefix("END "), let block = open.take() {
                blocks.append(block)
            } else if marker.hasPrefix("BEGIN ") {
                break
            } else {
                open?.lines += lines.filter { !$0.isEmpty }
            }
        }
        if let open { throw error("is cut short: its \(open.label.printable) block has no END line") }
        return blocks
    }

    /// Every object of one kind. There is at least one, and none that is damaged is passed over.
    func objects<Object>(
        _ kind: String, labels: [String], decode: (inout ArraySlice<UInt8>, _ label: String) -> Object?
    ) throws(DirectError) -> [Object] {
        let blocks = try blocks()
        guard !blocks.isEmpty else {
            var rest = (Base64.decode(bytes.asSavedText) ?? bytes)[...]
            var objects: [Object] = []
            while let object = decode(&rest, "") { objects.append(object) }
            guard !objects.isEmpty else { throw error("holds no \(kind) in PEM or DER form") }
            guard rest.allSatisfy({ $0 <= .space }) else {
                throw error("has damaged data after \(kind) \(objects.count)")
            }
            return objects
        }
        let wanted = blocks.filter { labels.contains($0.label) }
        guard !wanted.isEmpty else {
            throw error("holds a PEM block of type \(blocks[0].label.printable) but no \(kind)")
        }
        return try wanted.enumerated().map { index, block throws(DirectError) in
            guard var der = block.der?[...], let object = decode(&der, block.label) else {
                throw error("is damaged: \(kind) \(index + 1) cannot be decoded")
            }
            return object
        }
    }

    func certificates() throws(DirectError) -> [Certificate] {
        try objects("certificate", labels: ["CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE"]) { der, label in
            let d2i = label == "TRUSTED CERTIFICATE" ? d2i_X509_AUX : d2i_X509
            return OpenSSL.decode(&der) { d2i(nil, $0, $1) }.map(Certificate.init(owning:))
        }
    }
}

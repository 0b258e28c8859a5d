extension DirectURL {
    /// Takes text that the parser would leave as it is, in one scan and without a copy. Nil leaves it to the parser,
    /// which also takes all that is rare: credentials, addresses and a trailing dot.
    package init?(canonical text: String) {
        guard let (offsets, port, isSecure) = text.withBytes(Self.scan) else { return nil }
        self.init(absoluteString: text, offsets: offsets, port: port, isSecure: isSecure)
    }

    private static func scan(_ bytes: UnsafeRawBufferPointer) -> (Offsets, port: UInt16, isSecure: Bool)? {
        var text = Cursor(bytes: bytes)
        let isSecure = text.take("https://")
        guard isSecure || text.take("http://") else { return nil }
        var offsets = Offsets(host: text.index, port: 0, path: 0, query: 0, fragment: 0)
        text.index -= 1
        var label = text.skip(.label)
        while text.isAt(".") { label = text.skip(.label) }
        guard label.first?.isDigit == false, text.index - offsets.host <= 253 else { return nil }

        offsets.port = text.index
        var port: UInt16 = isSecure ? 443 : 80
        if text.isAt(":") {
            let digits = text.skip(.label)
            guard let number = digits.decimalValue.flatMap(UInt16.init(exactly:)), digits[0] != 0x30, number != port
            else { return nil }
            port = number
        }

        offsets.path = text.index
        while text.isAt("/") {
            if mayBeDots(text.skip(.segment)) { return nil }
        }
        offsets.query = text.index
        if text.isAt("?") { _ = text.skip(.query) }
        offsets.fragment = text.index
        if text.isAt("#") { _ = text.skip(.fragment) }
        return text.index == bytes.count && offsets.query > offsets.path ? (offsets, port, isSecure) : nil
    }

    private static func mayBeDots(_ segment: UnsafeRawBufferPointer) -> Bool {
        (1...6).contains(segment.count) && ("." ~= segment[0] || "%" ~= segment[0])
    }
}

private struct Cursor {
    let bytes: UnsafeRawBufferPointer
    var index = 0

    @inline(__always) mutating func take(_ literal: StaticString) -> Bool {
        let prefix = UnsafeRawBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount)
        guard bytes.part(index..<bytes.count).starts(withBytes: prefix) else { return false }
        index += prefix.count
        return true
    }

    @inline(__always) func isAt(_ character: Unicode.Scalar) -> Bool {
        index < bytes.count && character ~= bytes[index]
    }

    /// Moves past a delimiter and the bytes after it that `set` leaves alone.
    @inline(__always) mutating func skip(_ set: PercentEncoding) -> UnsafeRawBufferPointer {
        let start = index &+ 1
        index = set.indexOfEncodedByte(in: bytes, from: start)
        return bytes.part(start..<index)
    }
}

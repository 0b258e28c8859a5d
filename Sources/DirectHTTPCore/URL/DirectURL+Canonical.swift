extension DirectURL {
    /// Takes text that the parser would leave as it is, in one scan and without a copy. Nil leaves it to the parser,
    /// which also takes all that is rare: credentials, addresses and a trailing dot.
    package init?(canonical text: String) {
        guard let (offsets, port, isSecure) = text.withBytes(Self.scan) else { return nil }
        self.init(absoluteString: text, offsets: offsets, port: port, isSecure: isSecure)
    }

    private static func scan(_ bytes: UnsafeRawBufferPointer) -> (Offsets, port: UInt16, isSecure: Bool)? {
        var index = 0
        func take(_ literal: StaticString) -> Bool {
            let prefix = UnsafeRawBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount)
            guard bytes.part(index..<bytes.count).starts(withBytes: prefix) else { return false }
            index += prefix.count
            return true
        }
        func isAt(_ character: Unicode.Scalar) -> Bool { index < bytes.count && character ~= bytes[index] }
        /// Moves past a delimiter and the bytes after it that `set` leaves alone.
        func skip(_ set: PercentEncoding) -> UnsafeRawBufferPointer {
            let start = index &+ 1
            index = set.indexOfEncodedByte(in: bytes, from: start)
            return bytes.part(start..<index)
        }

        let isSecure = take("https://")
        guard isSecure || take("http://") else { return nil }
        var offsets = Offsets(host: index, port: 0, path: 0, query: 0, fragment: 0)
        index -= 1
        var label = skip(.label)
        while isAt(".") { label = skip(.label) }
        guard label.first?.isDigit == false, index - offsets.host <= 253 else { return nil }

        offsets.port = index
        var port: UInt16 = isSecure ? 443 : 80
        if isAt(":") {
            let digits = skip(.label)
            guard let number = digits.decimalValue.flatMap(UInt16.init(exactly:)), digits[0] != 0x30, number != port
            else { return nil }
            port = number
        }

        offsets.path = index
        while isAt("/") {
            if mayBeDots(skip(.segment)) { return nil }
        }
        offsets.query = index
        if isAt("?") { _ = skip(.query) }
        offsets.fragment = index
        if isAt("#") { _ = skip(.fragment) }
        return index == bytes.count && offsets.query > offsets.path ? (offsets, port, isSecure) : nil
    }

    private static func mayBeDots(_ segment: UnsafeRawBufferPointer) -> Bool {
        (1...6).contains(segment.count) && ("." ~= segment[0] || "%" ~= segment[0])
    }
}

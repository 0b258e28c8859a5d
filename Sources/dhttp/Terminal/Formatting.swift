extension String {
    var escapingControls: String {
        unicodeScalars.map { scalar in
            let category = scalar.properties.generalCategory
            return (category == .control && scalar != "\t") || category == .format
                ? scalar.escaped(asASCII: true) : String(scalar)
        }.joined()
    }

    func padded(to width: Int) -> String { self + String(repeating: " ", count: Swift.max(0, width - count)) }

    func rightAligned(to width: Int) -> String { String(repeating: " ", count: Swift.max(0, width - count)) + self }

    var trimmed: String { String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed()) }

    /// Cuts at the first `separator`.
    func cut(at separator: Character) -> (before: String, after: String)? {
        firstIndex(of: separator).map { (String(self[..<$0]), String(self[index(after: $0)...])) }
    }
}

extension Double {
    /// For values that are not negative.
    func fixed(_ places: Int) -> String {
        let digits = String(
            Int64(exactly: (self * Double(repeatElement(10, count: places).reduce(1, *))).rounded()) ?? 0)
        let padded = String(repeating: "0", count: Swift.max(0, places + 1 - digits.count)) + digits
        return places == 0 ? padded : "\(padded.dropLast(places)).\(padded.suffix(places))"
    }
}

extension Duration {
    var seconds: Double { Double(components.seconds) + Double(components.attoseconds) / 1e18 }

    var millisecondsText: String { "\((seconds * 1000).fixed(seconds < 0.01 ? 2 : 1)) ms" }
}

extension Int {
    var bytesText: String {
        let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]
        let power = Swift.max(0, Int.bitWidth - 1 - leadingZeroBitCount) / 10
        return "\((Double(self) / Double(1 << (10 * power))).fixed(power == 0 ? 0 : 1)) \(units[power])"
    }
}

extension String {
    func padded(to width: Int) -> String { self + String(repeating: " ", count: Swift.max(0, width - count)) }

    func rightAligned(to width: Int) -> String { String(repeating: " ", count: Swift.max(0, width - count)) + self }

    /// Pasted text brings no-break and zero-width spaces with it.
    var withoutPadding: String {
        func isPadding(_ scalar: Unicode.Scalar) -> Bool {
            scalar <= " " || (!scalar.isASCII && (scalar.properties.isWhitespace || scalar == "\u{200B}"))
        }
        var rest = unicodeScalars.drop(while: isPadding)
        while rest.last.map(isPadding) == true { rest = rest.dropLast() }
        return String(rest)
    }

    /// Cuts at the first `separator`, even where a combining mark follows it.
    func cut(at separator: Unicode.Scalar) -> (before: String, after: String)? {
        unicodeScalars.firstIndex(of: separator).map {
            (String(unicodeScalars[..<$0]), String(unicodeScalars[$0...].dropFirst()))
        }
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

    /// To the microsecond.
    var roundedSeconds: Double { (seconds * 1e6).rounded() / 1e6 }

    var millisecondsText: String { "\((seconds * 1000).fixed(seconds < 0.01 ? 2 : 1)) ms" }
}

extension Int {
    var bytesText: String {
        let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]
        let power = Swift.max(0, Int.bitWidth - 1 - leadingZeroBitCount) / 10
        return "\((Double(self) / Double(1 << (10 * power))).fixed(power == 0 ? 0 : 1)) \(units[power])"
    }
}

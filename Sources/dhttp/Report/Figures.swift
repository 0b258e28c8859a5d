extension Int {
    /// For a number of microseconds.
    var timeText: String {
        if self < 1000 { return "\(self) µs" }
        let (value, unit) = self < 999_500 ? (Double(self) / 1e3, "ms") : (Double(self) / 1e6, "s")
        return "\(value.fixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)) \(unit)"
    }

    /// For values that are not negative.
    var grouped: String { self < 1000 ? "\(self)" : "\((self / 1000).grouped),\("\(1000 + self % 1000)".dropFirst())" }

    func counting(_ noun: String) -> String { "\(grouped) \(noun)\(self == 1 ? "" : "s")" }
}

extension Double {
    /// For a share of one. Only zero shows as 0%.
    var percentText: String {
        self > 0 && self < 0.0001 ? "<0.01%" : (self * 100).fixed(self == 0 || self >= 0.9995 ? 0 : 2) + "%"
    }

    /// For a percentage, such as `p99.9`.
    var percentileText: String { "p" + "\(self)".replacing(#/\.0$/#, with: "") }

    var rateText: String { self < 100 ? fixed(self < 1 && self > 0 ? 3 : 1) : Int(min(rounded(), 1e18)).grouped }
}

extension String {
    /// Keeps a file's or a server's text from flooding a table.
    var shortened: String {
        unicodeScalars.dropFirst(240).isEmpty ? self : String(UnicodeScalarView(unicodeScalars.prefix(240))) + "…"
    }
}

extension Histogram {
    var figures: [(String, Int)] {
        let percentiles = [("p50", 50), ("p90", 90), ("p99", 99), ("p99.9", 99.9), ("p99.99", 99.99)]
        return [("min", min), ("mean", mean)] + percentiles.map { ($0, percentile($1)) } + [("max", max)]
    }
}

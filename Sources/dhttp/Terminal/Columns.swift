import DirectHTTP

enum Columns {
    /// Aligns rows of equal length. Cells may hold a server's text, so control characters are escaped.
    static func text(_ rows: [[String]]) -> String {
        let rows = rows.map { $0.map(\.printable) }
        let widths = (rows.first ?? []).indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
        return rows.map { zip($0, widths).map { $0.padded(to: $1) }.joined(separator: "  ").trimmed + "\n" }.joined()
    }
}

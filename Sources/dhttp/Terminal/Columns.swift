import DirectHTTP

/// Tables within a terminal's width. The first row is the heading, and a last column without one holds notes.
enum Columns {
    private static let gap = 2

    /// Columns that do not fit go into another table, which repeats the first. Cells may hold a server's text, so
    /// control characters are escaped.
    static func text(_ table: [[String]], width: Int = Terminal.outputWidth) -> String {
        let hasNotes = table.first?.last == ""
        let notes = table.map { hasNotes ? $0.last?.printable ?? "" : "" }
        let rows = table.map { $0.dropLast(hasNotes ? 1 : 0).map { $0.printable.elided(to: (width - gap) / 2) } }
        let widths = (rows.first ?? []).indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
        var parts = [[0]]
        for column in widths.indices.dropFirst() {
            let used = parts[parts.count - 1].reduce(0) { $0 + widths[$1] + gap }
            if used + widths[column] > width { parts.append([0]) }
            parts[parts.count - 1].append(column)
        }
        return parts.map { columns in
            zip(rows, notes).map { row, note in
                let line = columns.map { row[$0].padded(to: widths[$0] + gap) }.joined()
                guard columns == parts.last, !note.isEmpty else { return line.trimmed + "\n" }
                return line.count + note.count <= width
                    ? line + note + "\n" : line.trimmed + "\n" + note.wrapped(after: "  ", to: width)
            }.joined()
        }.joined(separator: "\n")
    }

    /// Names, each with its value beside it.
    static func list(_ pairs: [(name: String, value: String)], width: Int = Terminal.outputWidth) -> String {
        let indent = (pairs.map(\.name.count).max() ?? 0) + gap
        return pairs.map { $0.value.wrapped(after: $0.name.padded(to: indent), to: width) }.joined()
    }
}

extension String {
    /// Whole lines, the first after `lead` and the others under its end. Control characters are escaped.
    func wrapped(after lead: String = "", to width: Int = Terminal.outputWidth) -> String {
        let room = Swift.max(10, width - lead.count)
        var lines: [String] = []
        for var word in printable.split(separator: " ") {
            if let last = lines.last, last.count + 1 + word.count <= room {
                lines[lines.count - 1] += " " + word
                continue
            }
            while !word.isEmpty {
                lines.append(String(word.prefix(room)))
                word = word.dropFirst(room)
            }
        }
        return lead + lines.joined(separator: "\n" + "".padded(to: lead.count)) + "\n"
    }

    /// Keeps both ends, where addresses and URLs differ.
    fileprivate func elided(to width: Int) -> String {
        count <= width ? self : prefix(width / 3) + "…" + suffix(width - width / 3 - 1)
    }
}

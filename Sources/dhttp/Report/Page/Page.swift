import DirectHTTP

/// HTML that has no script and loads nothing.
enum Page {
    static func document(title: String, subtitle: String, _ parts: [String]) -> String {
        """
        <!DOCTYPE html>
        <html lang='en'><head><meta charset='utf-8'>
        <meta name='viewport' content='width=device-width, initial-scale=1'>
        <meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
        <title>dhttp load: \(title.html)</title>
        <style>\(style)</style></head>
        <body><h1>\(title.html)</h1>\(paragraph(subtitle, as: "legend"))
        \(parts.filter { !$0.isEmpty }.joined(separator: "\n"))
        </body></html>

        """
    }

    /// `kind` is a class of the style sheet.
    static func paragraph(_ text: String, as kind: String) -> String { "<p class='\(kind)'>\(text.html)</p>" }

    /// A row is marked if `isMarked` holds for its last cell.
    static func table(_ title: String, _ rows: ReportTables.Table, isMarked: (String) -> Bool = { _ in false })
        -> String
    {
        guard rows.count > 1 else { return "" }
        let body = rows.dropFirst().map { row in
            let cells = zip(row, rows[0]).map { $1.isEmpty ? "<td class='note'>\($0.html)</td>" : $0.html.within("td") }
            return "<tr\(isMarked(row.last ?? "") ? " class='marked'" : "")>\(cells.joined())</tr>\n"
        }
        let heading = rows[0].map { $0.lowercased().html.within("th") }.joined().within("tr")
        return (title.within("h2") + (heading + body.joined()).within("table")).within("section")
    }

    private static let style = """
        :root { color-scheme: light dark; --rule: #8884; --tint: #e6900024; }
        body { font: 15px/1.45 system-ui, sans-serif; max-width: 960px; margin: 2rem auto; padding: 0 1rem; }
        h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere; }
        h2 { font-size: 1.05rem; margin: 2rem 0 .3rem; }
        dl { display: flex; flex-wrap: wrap; gap: .8rem 2.5rem; margin: 1.5rem 0; }
        dt, th, .legend { opacity: .75; font-size: .85rem; font-weight: normal; }
        dd { margin: 0; font-weight: 600; }
        section { overflow-x: auto; }
        table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
        th, td { text-align: right; padding: .3rem .6rem; border-bottom: 1px solid var(--rule); white-space: nowrap; }
        th:first-child, td:first-child, .note { text-align: left; }
        .note { white-space: normal; }
        .marked, .warning { background: var(--tint); }
        .warning { padding: .5rem .8rem; border-left: 3px solid #e69000; }
        .finding { padding: .5rem .8rem; margin: .5rem 0; border-left: 3px solid #d43d51; background: #d43d5118; }
        .headline { font-size: 1.2rem; font-weight: 600; margin: 1.2rem 0; }
        .finding, .headline, summary { overflow-wrap: anywhere; }
        details { border-top: 1px solid var(--rule); margin-top: 1.5rem; padding-top: .5rem; }
        summary { font-weight: 600; font-size: 1.15rem; cursor: pointer; }
        .legend { margin: 0; }
        .legend span { display: inline-block; margin-right: 1.2rem; }
        .legend i { display: inline-block; width: 1rem; margin: 0 .4rem .25rem 0; border-top: 3px solid; }
        svg { min-width: 640px; }
        svg text { font-size: 12px; fill: currentColor; opacity: .75; }
        .grid { stroke: var(--rule); }
        .line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
        .dashed { stroke-dasharray: 6 5; stroke-width: 1.5; }
        .legend i.dashed { border-top: 2px dashed; }
        .rule text { opacity: 1; paint-order: stroke; stroke: Canvas; stroke-width: 3px; }
        .a { color: #2878d0; } .b { color: #e69000; } .c { color: #1a9e77; } .d { color: #a05fd0; }
        .e { color: #20b0c8; } .f { color: #a0652d; } .g { color: #e06fb0; } .h { color: #8a9a1b; }
        .bad { color: #d43d51; } .faint { color: #999; }
        """
}

extension String {
    /// Safe as an element's text and as a quoted attribute.
    var html: String {
        // By scalar: a combining mark after a bracket would hide it from a search by character.
        printable.unicodeScalars.map { "&<>\"'".unicodeScalars.contains($0) ? "&#\($0.value);" : String($0) }
            .joined()
    }

    func within(_ tag: String) -> String { "<\(tag)>\(self)</\(tag)>" }
}

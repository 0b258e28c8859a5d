import DirectHTTP

/// `--rows`: a table with a heading, as spreadsheets save it.
struct RowTable: Sendable {
    private struct Heading {
        let columns: [String]
        let separator: UInt8
        let number: Int
        let start: Int
        /// The columns in use that it lacks.
        let missing: Set<String>
    }

    static let maxBytes = 100 << 20
    /// The heading is looked for within these.
    private static let top = (rows: 100, bytes: 1 << 20)

    /// In lower case.
    let columns: [String]
    /// Of each row, as a spreadsheet shows them.
    private(set) var numbers: [UInt32] = []
    /// All cells, end to end.
    private var bytes: [UInt8] = []
    private var ends: [UInt32] = [0]

    var count: Int { numbers.count }

    /// `used` has the columns that the requests name, in lower case. The heading is the first row that has them all.
    init(_ text: [UInt8], named name: String, using used: Set<String>) throws(Failure) {
        let empty = Failure.cannotRead("\"\(name)\" needs a heading and at least one row under it.")
        guard let heading = Self.heading(in: text[...], using: used) else { throw empty }
        if let missing = heading.missing.min() { throw Self.noSingleColumn(missing, among: heading.columns) }
        columns = heading.columns
        bytes.reserveCapacity(text.count)
        let reader = CSVReader(
            text[heading.start...], separator: heading.separator, isStrict: true, firstNumber: heading.number)
        do throws(BadLine) { try addRows(from: reader) } catch {
            throw .cannotRead("Row \(reader.number) of \"\(name)\": \(error.reason).")
        }
        guard count > 0 else { throw empty }
        guard count == 1 || !isTotal(row: count - 1) || isTotal(row: count - 2) else {
            throw .cannotRead(
                "Row \(numbers[count - 1]) of \"\(name)\" looks like a row of totals. Delete it, or move it up to send it."
            )
        }
    }

    subscript(row: Int, column: Int) -> ArraySlice<UInt8> {
        let cell = row * columns.count + column
        return bytes[Int(ends[cell])..<Int(ends[cell + 1])]
    }

    func column(named name: String) throws(Failure) -> Int {
        guard let index = columns.firstIndex(of: name), columns.lastIndex(of: name) == index else {
            throw Self.noSingleColumn(name, among: columns)
        }
        return index
    }

    private static func noSingleColumn(_ name: String, among columns: [String]) -> Failure {
        .usage("{{\(name)}} must name one column of --rows, which has \(columns.joined(separator: ", ").shortened).")
    }

    /// The row that lacks the fewest columns, then the highest, split by the separator that gives it the most cells.
    private static func heading(in text: ArraySlice<UInt8>, using used: Set<String>) -> Heading? {
        var text = text.prefix(top.bytes)
        var separators = [CSVReader.noSeparator] + ",;\t|".utf8
        // Excel's way to name the separator, in a line that it does not show.
        if text.prefix(4).equalsIgnoringCase("sep="), let stated = text.dropFirst(4).first {
            separators = [stated]
            text = text.dropFirst(5).drop { !$0.isOne(of: "\r\n") }
            text = text.dropFirst(text.starts(with: "\r\n".utf8) ? 2 : 1)
        }
        var candidates: [Heading] = []
        for separator in separators {
            let reader = CSVReader(text, separator: separator, isStrict: false)
            while reader.number < top.rows, (try? reader.next()) == true {
                let columns = reader.cells.map { $0.withoutPadding.lowercased() }
                let missing = used.subtracting(columns)
                candidates.append(
                    Heading(
                        columns: columns, separator: separator, number: reader.number,
                        start: reader.remainder.startIndex, missing: missing))
                if missing.isEmpty { break }
            }
        }
        return candidates.min {
            ($0.missing.count, $0.start, -$0.columns.count) < ($1.missing.count, $1.start, -$1.columns.count)
        }
    }

    private mutating func addRows(from reader: CSVReader) throws(BadLine) {
        guard try reader.next() else { return }
        let heading = (reader.bytes, reader.ends)
        while try reader.next() {
            // Joined exports repeat their heading, and a table that was pasted from Markdown ends in a fence.
            guard (reader.bytes, reader.ends) != heading, !reader.bytes.elementsEqual("```".utf8) else { continue }
            guard ends.count + reader.ends.count <= CSVReader.maxCells + 1 else {
                throw BadLine(reason: "a table holds at most \(CSVReader.maxCells.grouped) cells")
            }
            guard reader.ends.count == columns.count else {
                throw BadLine(
                    reason: "it has \(reader.ends.count.counting("cell")), and the heading has \(columns.count)")
            }
            for end in reader.ends { ends.append(UInt32(bytes.count + end)) }
            bytes += reader.bytes
            numbers.append(UInt32(reader.number))
        }
    }

    private func isTotal(row: Int) -> Bool {
        columns.count > 1 && ["total", "totals", "grand total"].contains { self[row, 0].equalsIgnoringCase($0) }
    }
}

import CDirectCSV
import DirectHTTP

/// `--rows`: a table with a heading, as spreadsheets save it.
struct RowTable: Sendable {
    static let maxBytes = 100 << 20
    private static let maxCells = 20_000_000

    /// In lower case.
    private(set) var columns: [String] = []
    /// All cells, end to end.
    private var bytes: [UInt8] = []
    private var ends: [UInt32] = [0]
    private var cellsInRow = 0
    private var problem: String?

    var count: Int { columns.isEmpty ? 0 : (ends.count - 1 - cellsInRow) / columns.count }

    init(_ text: [UInt8], named name: String) throws(Failure) {
        var text = text.drop { $0.isOne(of: "\r\n") }
        // Excel's way to name the separator.
        let stated = text.prefix(4).equalsIgnoringCase("sep=") ? text.dropFirst(4).first : nil
        if stated != nil { text = text.dropFirst(5) }
        bytes.reserveCapacity(text.count)
        var parser = csv_parser()
        csv_init(&parser, UInt8(CSV_STRICT | CSV_STRICT_FINI))
        defer { csv_free(&parser) }
        csv_set_delim(&parser, stated ?? Self.separator(inHeadingOf: text))
        csv_set_space_func(&parser) { _ in 0 }
        let onCell: @convention(c) (UnsafeMutableRawPointer?, Int, UnsafeMutableRawPointer?) -> Void = {
            start, count, table in
            table?.assumingMemoryBound(to: RowTable.self).pointee.add(
                cell: UnsafeRawBufferPointer(start: start, count: count))
        }
        let onRow: @convention(c) (Int32, UnsafeMutableRawPointer?) -> Void = { _, table in
            table?.assumingMemoryBound(to: RowTable.self).pointee.endRow()
        }
        let isWellFormed = withUnsafeMutablePointer(to: &self) { table in
            text.withUnsafeBytes { csv_parse(&parser, $0.baseAddress, $0.count, onCell, onRow, table) == $0.count }
                && csv_fini(&parser, onCell, onRow, table) == 0
        }
        if let problem = problem ?? (isWellFormed ? nil : "a quote is misplaced or not closed") {
            throw .cannotRead(
                "\(columns.isEmpty ? "The heading" : Self.title(ofRow: count)) of \"\(name)\": \(problem).")
        }
        guard count > 0 else { throw .cannotRead("\"\(name)\" needs a heading and at least one row under it.") }
    }

    subscript(row: Int, column: Int) -> ArraySlice<UInt8> {
        let cell = row * columns.count + column
        return bytes[Int(ends[cell])..<Int(ends[cell + 1])]
    }

    /// As a spreadsheet numbers it, if it has no empty rows.
    static func number(ofRow row: Int) -> Int { row + 2 }
    static func title(ofRow row: Int) -> String { "Row \(number(ofRow: row))" }

    /// The commonest outside quotes. With one column there is none, and a comma is part of a value.
    private static func separator(inHeadingOf text: ArraySlice<UInt8>) -> UInt8 {
        let heading = text.prefix { !$0.isOne(of: "\r\n") }.split(
            separator: UInt8(ascii: "\""), omittingEmptySubsequences: false)
        let outside = heading.enumerated().filter { $0.offset.isMultiple(of: 2) }.flatMap(\.element)
        let counts = "\t;,".utf8.map { separator in (separator, outside.count { $0 == separator }) }
        return counts.filter { $1 > 0 }.max { $0.1 < $1.1 }?.0 ?? 0xFF
    }

    private mutating func add(cell: UnsafeRawBufferPointer) {
        if ends.count > Self.maxCells { problem = "a table holds at most \(Self.maxCells.grouped) cells" }
        guard problem == nil else { return }
        bytes += cell
        ends.append(UInt32(bytes.count))
        cellsInRow += 1
    }

    private mutating func endRow() {
        guard problem == nil else { return }
        let first = ends.count - 1 - cellsInRow
        if bytes[Int(ends[first])...].allSatisfy(\.isBlank) {
            bytes.removeLast(bytes.count - Int(ends[first]))
            ends.removeLast(cellsInRow)
        } else if columns.isEmpty {
            columns = zip(ends, ends.dropFirst()).map {
                String(decoding: bytes[Int($0)..<Int($1)], as: UTF8.self).withoutPadding.lowercased()
            }
            bytes.removeAll(keepingCapacity: true)
            ends = [0]
        } else if cellsInRow != columns.count {
            problem = "it has \(cellsInRow.counting("cell")), and the heading has \(columns.count)"
            return
        }
        cellsInRow = 0
    }
}

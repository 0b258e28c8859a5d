import CDirectCSV

/// The rows of CSV text, read by libcsv, which drops the blanks around a cell unless quotes hold them.
final class CSVReader {
    /// Never in UTF-8, so a row is one cell.
    static let noSeparator: UInt8 = 0xFF
    static let maxCells = 20_000_000

    /// The current row's number, as a spreadsheet counts: with empty rows, and without the line breaks in a cell.
    private(set) var number: Int
    /// The text from the current row on.
    private(set) var remainder: ArraySlice<UInt8>
    /// The current row's cells, end to end, and where each ends.
    private(set) var bytes: [UInt8] = []
    private(set) var ends: [Int] = []
    private var unread: ArraySlice<UInt8>
    private var hasRowEnded = false
    private let parser = UnsafeMutablePointer<csv_parser>.allocate(capacity: 1)

    /// Unless it `isStrict`, a misplaced quote is text.
    init(_ text: ArraySlice<UInt8>, separator: UInt8, isStrict: Bool, firstNumber: Int = 1) {
        number = firstNumber - 1
        remainder = text
        unread = text
        let result = csv_init(parser, isStrict ? UInt8(CSV_STRICT | CSV_STRICT_FINI) : 0)
        precondition(result == 0, "csv_init fails only for a null parser")
        csv_set_delim(parser, separator)
    }

    deinit {
        csv_free(parser)
        parser.deallocate()
    }

    var cells: [String] { zip([0] + ends, ends).map { String(decoding: bytes[$0..<$1], as: UTF8.self) } }

    /// Moves to the next row that is not empty. Returns false if there is none.
    func next() throws(BadLine) -> Bool {
        while !unread.isEmpty {
            try readRow()
            if !bytes.allSatisfy(Self.isBlank) { return true }
        }
        return false
    }

    /// libcsv passes over empty lines in silence, so it gets one line at a time.
    private func readRow() throws(BadLine) {
        number += 1
        remainder = unread
        bytes.removeAll(keepingCapacity: true)
        ends.removeAll(keepingCapacity: true)
        hasRowEnded = false
        var line = takeLine()
        guard !line.allSatisfy({ Self.isBlank($0) || Self.isLineEnd($0) }) else { return }
        let onCell: @convention(c) (UnsafeMutableRawPointer?, Int, UnsafeMutableRawPointer?) -> Void = {
            start, count, context in
            guard let reader = context.map({ Unmanaged<CSVReader>.fromOpaque($0).takeUnretainedValue() }) else {
                return
            }
            reader.bytes += UnsafeRawBufferPointer(start: start, count: count)
            if reader.ends.count <= CSVReader.maxCells { reader.ends.append(reader.bytes.count) }
        }
        let onRow: @convention(c) (Int32, UnsafeMutableRawPointer?) -> Void = { _, context in
            context.map { Unmanaged<CSVReader>.fromOpaque($0).takeUnretainedValue() }?.hasRowEnded = true
        }
        let context = Unmanaged.passUnretained(self).toOpaque()
        while line.withUnsafeBytes({ csv_parse(parser, $0.baseAddress, $0.count, onCell, onRow, context) == $0.count })
        {
            if hasRowEnded { return }
            guard !unread.isEmpty else {
                guard csv_fini(parser, onCell, onRow, context) == 0 else { break }
                return
            }
            line = takeLine()
        }
        throw BadLine(reason: "a quote is misplaced or not closed")
    }

    private func takeLine() -> ArraySlice<UInt8> {
        let end = unread.firstIndex(where: Self.isLineEnd) ?? unread.endIndex
        let line = unread.prefix(end - unread.startIndex + (unread[end...].starts(with: "\r\n".utf8) ? 2 : 1))
        unread = unread[line.endIndex...]
        return line
    }

    private static func isBlank(_ byte: UInt8) -> Bool { byte == 0x20 || byte == 0x09 }
    private static func isLineEnd(_ byte: UInt8) -> Bool { byte == 0x0D || byte == 0x0A }
}

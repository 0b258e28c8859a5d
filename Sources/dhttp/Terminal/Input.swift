import DirectHTTP

/// A file that a flag names. `-` is standard input.
struct Input {
    /// For a body that has to be in memory.
    static let bodyLimit = 256 << 20
    /// For headers, and the format of `-w`.
    static let smallLimit = 1 << 20
    /// Below this, a body is read once instead of for each request.
    private static let streamingSize = 1 << 20

    let name: String
    private let file: File

    init(_ name: String) throws(Failure) {
        self.name = name
        do { file = try File(reading: Self.path(for: name)) } catch { throw .cannotRead(name, because: "\(error)") }
    }

    static func path(for name: String) -> String { name == "-" ? "/dev/stdin" : name }

    func bytes(limit: Int) throws(Failure) -> [UInt8] {
        do { return try file.contents(limit: limit) } catch { throw .cannotRead(name, because: "\(error)") }
    }

    /// As UTF-8.
    func text(limit: Int) throws(Failure) -> [UInt8] {
        let contents = try bytes(limit: limit)
        // The signatures of .xlsx and .ods, and of .xls.
        guard ![[0x50, 0x4B, 3, 4], [0xD0, 0xCF, 0x11, 0xE0]].contains(Array(contents.prefix(4))) else {
            throw .cannotRead(name, because: "it is a workbook or an archive. Save it as CSV or as plain text")
        }
        do { return try File.decodeText(consume contents) } catch { throw .cannotRead(name, because: error.reason) }
    }

    /// The lines that are neither blank nor a comment.
    func forEachEntry(
        limit: Int, longestLine: Int = 256 << 10, _ body: (_ number: Int, _ line: String) throws(Failure) -> Void
    ) throws(Failure) {
        var lines = LineReader(try text(limit: limit), longest: longestLine)
        while let line = try lines.next(of: name) {
            guard let first = line.first(where: { $0 > .space }), !("#" ~= first) else { continue }
            try body(lines.number, String(rawBytes: line))
        }
    }

    /// A large regular file is read as it is sent. A pipe is read now, so that the body has a length and can be
    /// sent again. `start` is the first few bytes.
    func body() throws(Failure) -> (body: DirectRequest.Body, start: [UInt8]) {
        do throws(SystemError) {
            if let range = try file.unreadRange, range.count > Self.streamingSize {
                return (try .rest(of: file), try file.read(upTo: 3, at: range.lowerBound))
            }
        } catch { throw .cannotRead(name, because: "\(error)") }
        let contents = try bytes(limit: Self.bodyLimit)
        return (.bytes(contents), Array(contents.prefix(3)))
    }
}

extension LineReader {
    mutating func next(of name: String) throws(Failure) -> ArraySlice<UInt8>? {
        do { return try next() } catch { throw .cannotRead(name, because: error.reason) }
    }
}

extension Failure {
    static func cannotRead(_ name: String, because reason: String) -> Failure {
        .cannotRead("Cannot read \"\(name)\": \(reason).")
    }
}

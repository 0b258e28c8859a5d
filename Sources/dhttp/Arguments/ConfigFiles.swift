import DirectHTTP

/// Replaces each `-K` with the flags of its file.
struct ConfigFiles {
    /// Also ends files that name each other.
    private static let maxFiles = 64
    private static let maxBytes = 16 << 20

    let parser: FlagParser
    /// The files that have been read.
    private(set) var paths: [String] = []

    init(parser: FlagParser) { self.parser = parser }

    mutating func expand(_ items: [FlagParser.Item]) throws(Failure) -> [FlagParser.Item] {
        var expanded: [FlagParser.Item] = []
        for item in items {
            guard case .setting(let setting) = item, setting.flag.name == "config" else {
                expanded.append(item)
                continue
            }
            paths.append(setting.value)
            guard paths.count <= Self.maxFiles else {
                throw .usage("\(setting.source)--config names over \(Self.maxFiles) files. Does one name itself?")
            }
            expanded += try expand(read(setting.value))
        }
        return expanded
    }

    private func read(_ path: String) throws(Failure) -> [FlagParser.Item] {
        var items: [FlagParser.Item] = []
        try Input(path).forEachEntry(limit: Self.maxBytes, longestLine: Self.maxBytes) { number, line throws(Failure) in
            let source = "Line \(number) of \"\(path)\": "
            do {
                for item in try parser.items(in: ConfigLine.words(in: line.rawBytes).map(String.init(rawBytes:))) {
                    guard case .setting(var setting) = item else { throw BadLine(reason: "that flag takes no value") }
                    setting.source = source
                    items.append(.setting(setting))
                }
            } catch let error as BadLine {
                throw .usage("\(source)\(error.reason).")
            } catch {
                throw Failure(exitCode: 2, source + Failure(error).message)
            }
        }
        return items
    }
}

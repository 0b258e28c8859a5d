/// A line of the file that `-K` names.
enum ConfigLine {
    /// The flag with its dashes, and its value if it has one.
    static func words(in line: [UInt8]) throws(BadLine) -> [[UInt8]] {
        var scanner = WordScanner(line)
        guard !scanner.isAtEnd else { return [] }
        scanner.skip()
        let hasDash = scanner.rest.first == UInt8(ascii: "-")
        let separators = hasDash ? "" : "=:"
        let flag = (hasDash ? [] : Array("--".utf8)) + scanner.bareWord(endingAt: separators)
        scanner.skip(separators)
        guard !scanner.isAtEnd, let value = try scanner.word() else { return [flag] }
        guard scanner.isAtEnd else {
            throw BadLine(reason: "a line holds one flag, and a value with blanks needs double quotes")
        }
        return [flag, value]
    }
}

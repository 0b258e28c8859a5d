import Glibc

/// Files that flags name. `-` is standard input.
enum Input {
    private static let limit = 1 << 30

    static func bytes(of path: String) throws(Failure) -> [UInt8] {
        let descriptor = path == "-" ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0 else { throw .cannotRead("Cannot read \"\(path)\": \(lastSystemError).") }
        defer { if path != "-" { close(descriptor) } }
        var (contents, buffer) = ([UInt8](), [UInt8](repeating: 0, count: 64 << 10))
        while case let count = read(descriptor, &buffer, buffer.count), count != 0 {
            guard count > 0 || errno == EINTR else { throw .cannotRead("Cannot read \"\(path)\": \(lastSystemError).") }
            contents += buffer.prefix(max(0, count))
            guard contents.count <= limit else {
                throw .cannotRead("\"\(path)\" is larger than 1 GiB. Stream it with -T.")
            }
        }
        return contents
    }

    /// A text file, also as Windows tools save it: with a byte-order mark, or in UTF-16.
    static func text(of path: String) throws(Failure) -> String {
        let bytes = try bytes(of: path)
        guard bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) else {
            return String(decoding: bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0), as: UTF8.self)
        }
        let units = bytes.dropFirst(2).withUnsafeBytes { raw in
            (0..<raw.count / 2).map { raw.loadUnaligned(fromByteOffset: 2 * $0, as: UInt16.self) }
        }
        return String(decoding: units.map { bytes[0] == 0xFF ? $0.littleEndian : $0.bigEndian }, as: UTF16.self)
    }

    /// The lines that are not blank.
    static func lines(of path: String) throws(Failure) -> [String] {
        try text(of: path).split(whereSeparator: \.isNewline).map { String($0).trimmed }.filter { !$0.isEmpty }
    }
}

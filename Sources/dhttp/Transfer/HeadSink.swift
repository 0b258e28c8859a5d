import DirectHTTP
import Synchronization

/// The file of `-D`. It is replaced only if there were heads, and all could be written.
final class HeadSink: Sendable {
    private let output: Output
    private let isWhole = Mutex<Bool?>(nil)

    init(path: String) throws(Failure) { output = path == "%" ? .error : try .replacing(path) }

    func write(_ lines: [[UInt8]]) throws {
        try isWhole.withLock { isWhole in
            let wasWhole = exchange(&isWhole, with: false) ?? true
            try output.write(headLines: lines)
            isWhole = wasWhole
        }
    }

    func finish() throws(Failure) {
        if isWhole.withLock({ $0 }) == true { try output.finish() }
    }
}

extension Output {
    func write(headLines lines: [[UInt8]]) throws(Failure) {
        let safe = isTerminal ? lines.map { Array(String(decoding: $0, as: UTF8.self).printable.utf8) } : lines
        try write(safe.flatMap { $0 + "\r\n".utf8 })
    }
}

extension ResponseHead {
    var statusLine: String { "\(version) \(status.code) \(status.reasonPhrase)" }

    /// With the empty one that ends them.
    var lines: [[UInt8]] { [Array(statusLine.utf8)] + headerFields.lines + [[]] }
}

extension HeaderFields {
    var lines: [[UInt8]] { map { Array("\($0.name): ".utf8) + $0.bytes } }
}

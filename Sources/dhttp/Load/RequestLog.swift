import DirectHTTP
import Synchronization

/// `--log`: a line of CSV for each request that was sent. Loops hand it whole lines.
final class RequestLog: Sendable {
    private let output: Output
    private let failure = Mutex<Failure?>(nil)

    init(path: String) throws(Failure) {
        guard path != "-" else { throw .usage("--log takes a file, since the report goes to standard output.") }
        output = try .inPlace(path, appends: false)
        try output.write("start,request,row,address,status,outcome,latency_us,service_us,body_bytes\n")
    }

    /// Quoted, and with an apostrophe before what a spreadsheet would take for a formula.
    static func cell(_ text: String) -> String {
        let bytes = Array(text.printable.utf8)
        let lead = bytes.first { $0 != .space }?.isOne(of: "=+-@") == true ? "'" : ""
        return "\"" + lead + String(decoding: bytes.flatMap { $0.isOne(of: "\"") ? [$0, $0] : [$0] }, as: UTF8.self)
            + "\""
    }

    /// A full disk must not cost the run, so the failure waits for `finish`.
    func write(_ lines: [UInt8]) {
        failure.withLock { failure in
            do throws(Failure) { if failure == nil { try output.write(lines) } } catch { failure = error }
        }
    }

    func finish() throws(Failure) {
        if let failure = failure.withLock({ $0 }) { throw failure }
    }
}

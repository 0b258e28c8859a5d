import DirectHTTP
import FoundationEssentials

/// The JSON form of a report.
enum ReportFile {
    static let maxBytes = 64 << 20
    /// Decoding takes many times the memory of the text.
    private static let mostBytesOfOne = 16 << 20
    private static let format = "dhttp-load"
    private static let version = 1

    private struct Header: Codable {
        let format: String
        let version: Int
    }

    /// Counts what holds histograms before any is built, since a few bytes of JSON can stand for 30 KiB.
    private struct Outline: Decodable {
        struct Skipped: Decodable {}
        struct Slots: Decodable { let slots: [Skipped] }

        let addresses: [String: Skipped]
        let timeline: Slots
    }

    /// For scripts. It follows from the rest, so it is never read back.
    private struct Summary: Encodable {
        let seconds: Double
        let scheduled: Int
        let responses: Int
        let failures: Int
        let errorRate: Double
        let responsesPerSecond: Double
        let latency: [String: Int]
        let serviceTime: [String: Int]
        let warnings: [String]

        init(_ report: LoadReport) {
            func figures(of times: Histogram) -> [String: Int] {
                times.count == 0 ? [:] : Dictionary(uniqueKeysWithValues: times.figures)
            }
            let total = report.total
            seconds = report.seconds
            scheduled = report.scheduled
            warnings = report.warnings
            responses = total.responses
            failures = total.failures
            errorRate = total.errorRate
            responsesPerSecond = Double(total.responses) / report.seconds
            latency = figures(of: total.latency)
            serviceTime = figures(of: total.serviceTime)
        }
    }

    private struct Document: Encodable {
        let report: LoadReport

        func encode(to encoder: any Encoder) throws {
            try Header(format: format, version: version).encode(to: encoder)
            try ["summary": Summary(report)].encode(to: encoder)
            try report.encode(to: encoder)
        }
    }

    /// One line.
    static func text(of report: LoadReport) throws -> String { try Document(report: report).jsonText() + "\n" }

    /// Adds the reports in `text`: JSON Lines, or one report that was pretty-printed.
    static func merge(_ text: [UInt8], named name: String, into merged: inout LoadReport) throws(Failure) {
        func add(_ document: ArraySlice<UInt8>, from source: String) throws(Failure) {
            merged.add(try report(in: Data(document), from: source))
            if let flaw = merged.flaw { throw .cannotRead("Cannot merge \(source): with it, \(flaw).") }
        }
        var lines = LineReader(text, longest: mostBytesOfOne)
        var line = try lines.next(of: name)
        guard let first = line else { throw .cannotRead("Cannot use \"\(name)\": it is empty.") }
        if first.trimming().elementsEqual("{".utf8) {
            guard text.count <= mostBytesOfOne else {
                throw .cannotRead(
                    name, because: "it is larger than the limit of \(mostBytesOfOne.sizeText) for a report")
            }
            do { return try add(text[...], from: "\"\(name)\"") } catch {
                throw .cannotRead(error.message + " Several reports must be on one line each, as jq -c writes them.")
            }
        }
        while let document = line {
            try add(document.trimming { $0 <= .space }, from: "line \(lines.number) of \"\(name)\"")
            repeat { line = try lines.next(of: name) } while line?.isEmpty == true
        }
    }

    private static func report(in data: Data, from source: String) throws(Failure) -> LoadReport {
        func unusable(_ reason: String) -> Failure { .cannotRead("Cannot use \(source): \(reason).") }
        func decode<Value: Decodable>(_: Value.Type) throws(Failure) -> Value {
            do { return try JSONDecoder().decode(Value.self, from: data) } catch { throw unusable(explain(error)) }
        }
        let header = try decode(Header.self)
        guard header.format == format else { throw unusable("it is not from dhttp load --format json") }
        guard header.version == version else {
            throw unusable("its format has version \(header.version), and this dhttp reads version \(version)")
        }
        let outline = try decode(Outline.self)
        guard outline.addresses.count <= LoadReport.maxAddresses, outline.timeline.slots.count <= Timeline.maxSlots
        else { throw unusable("it has too many addresses or time slots") }
        let report = try decode(LoadReport.self)
        if let flaw = report.flaw { throw unusable(flaw) }
        return report
    }

    private static func explain(_ error: any Error) -> String {
        func keyPath(_ path: [any CodingKey]) -> String {
            path.map { $0.intValue.map(String.init) ?? $0.stringValue }.joined(separator: ".").shortened
        }
        switch error as? DecodingError {
        case .keyNotFound(let key, let context) where key.stringValue != "format":
            return "\(keyPath(context.codingPath + [key])) is missing"
        case .typeMismatch(_, let context) where !context.codingPath.isEmpty,
            .valueNotFound(_, let context) where !context.codingPath.isEmpty:
            return "\(keyPath(context.codingPath)) has the wrong type"
        case .dataCorrupted(let context) where !context.codingPath.isEmpty:
            return "in \(keyPath(context.codingPath)), \(context.debugDescription.shortened)"
        default:
            return "it is damaged, or not from dhttp load --format json"
        }
    }
}

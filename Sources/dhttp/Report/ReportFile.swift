import DirectHTTP
import DirectHTTPFoundation

/// The JSON form of a report.
enum ReportFile {
    static let maxBytes = 64 << 20
    /// Decoding takes many times the memory of the text.
    private static let mostBytesOfOne = 32 << 20
    private static let format = "dhttp-load"
    private static let version = 2

    private struct Header: Codable {
        let format: String
        let version: Int
    }

    /// Counts what holds histograms before any is built, since a few bytes of JSON can stand for 30 KiB.
    private struct Outline: Decodable {
        struct Skipped: Decodable {}
        struct Slots: Decodable { let slots: [Skipped] }
        struct Breakdown: Decodable {
            let addresses: [String: Skipped]
            let timelines: [String: Slots]
        }

        let addresses: [String: Skipped]
        let requests: [String: Skipped]?
        let timeline: Slots?
        let timelines: [String: Slots]?
        let breakdowns: [String: Breakdown]?

        var isTooLarge: Bool {
            let all = [timeline].compactMap(\.self) + (timelines ?? [:]).values
            let parts = Array((breakdowns ?? [:]).values)
            let lines = parts.flatMap(\.timelines.values)
            return addresses.count > LoadReport.maxAddresses || requests?.count ?? 0 > 4 * LoadReport.maxRequests
                || all.count > 4 * LoadReport.maxTimelines
                || max(lines.count, parts.reduce(0) { $0 + $1.addresses.count }) > 4 * LoadReport.maxBreakdownRows
                || (all + lines).contains { $0.slots.count > Timeline.maxSlots }
        }
    }

    private struct Document: Encodable {
        let assessment: Assessment

        func encode(to encoder: any Encoder) throws {
            try Header(format: format, version: version).encode(to: encoder)
            try ["summary": ReportSummary(assessment: assessment)].encode(to: encoder)
            try assessment.report.encode(to: encoder)
        }
    }

    /// One line.
    static func text(of assessment: Assessment) throws -> String {
        try Document(assessment: assessment).jsonText() + "\n"
    }

    /// Adds the reports in `text`: JSON Lines, or one report that was pretty-printed.
    static func merge(_ text: [UInt8], named name: String, into merged: inout MergedReport) throws(Failure) {
        func add(_ document: ArraySlice<UInt8>, from source: String) throws(Failure) {
            try merged.add(report(in: Data(document), from: source), from: source)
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
        guard (1...version).contains(header.version) else {
            throw unusable("its format has version \(header.version), and this dhttp reads up to \(version)")
        }
        guard try !decode(Outline.self).isTooLarge else {
            throw unusable("it has too many addresses, requests or time slots")
        }
        let report = try header.version == 1 ? decode(Version1Report.self).migrated : decode(LoadReport.self)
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

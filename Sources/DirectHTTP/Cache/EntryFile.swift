import DirectHTTPFoundation

/// Version 1 of an entry on disk: the body, then its record as JSON, then a footer. The record comes last so that the
/// body can be written as it passes.
///
/// The footer holds three big-endian 32-bit numbers (the record's length, its CRC-32, the body's) and `DHCACHE1`.
struct EntryFile: Sendable {
    private struct Contents: Codable {
        let variant: String
        let status: Int16
        let reason: String
        let version: String
        /// Unix times in seconds.
        let requested: Int64
        let received: Int64
        /// Pairs of a name and a value, each byte as the character of that number.
        let fields: [[String]]
        let trailers: [[String]]
    }

    private static let magic = Array("DHCACHE1".utf8)
    private static let footerSize = 20
    private static let largestRecord = 16 << 20
    private static let versions: [ProtocolVersion] = [.http10, .http11, .http2, .http3]

    let record: CacheRecord
    let bodyLength: Int
    private let file: File
    private let bodyChecksum: Int

    /// What follows the body.
    static func ending(for record: CacheRecord, body: CRC32) throws -> [UInt8] {
        func pairs(_ fields: HeaderFields) -> [[String]] {
            fields.map { [$0.name, String(String.UnicodeScalarView($0.bytes.map(Unicode.Scalar.init)))] }
        }
        let response = record.response
        let head = record.response.head
        let contents = Contents(
            variant: record.variant, status: Int16(clamping: head.status.code), reason: head.status.reasonPhrase,
            version: head.version.description, requested: Int64(response.requestTime),
            received: Int64(response.responseTime), fields: pairs(head.headers), trailers: pairs(record.trailers))
        let json = Array(try JSONEncoder().encode(contents))
        let numbers = [UInt32(clamping: json.count), CRC32(of: json).value, body.value]
        return json + numbers.flatMap { $0.bigEndianBytes(4) } + magic
    }

    /// Reads the record alone. Nil if it is damaged.
    init?(_ file: File) {
        guard let size = try? file.status.size, size >= Self.footerSize,
            let footer = try? file.read(upTo: Self.footerSize, at: size - Self.footerSize),
            footer.dropFirst(12).elementsEqual(Self.magic)
        else { return nil }
        let numbers = [0, 4, 8].map { footer[$0..<$0 + 4].reduce(0) { $0 << 8 | Int($1) } }
        self.file = file
        bodyLength = size - Self.footerSize - numbers[0]
        bodyChecksum = numbers[2]
        guard bodyLength >= 0, numbers[0] <= Self.largestRecord,
            let json = try? file.read(upTo: numbers[0], at: bodyLength),
            CRC32(of: json).value == numbers[1],
            let contents = try? JSONDecoder().decode(Contents.self, from: Data(json)),
            let version = Self.versions.first(where: { $0.description == contents.version }),
            [contents.requested, contents.received].allSatisfy({ (0..<1 << 40).contains($0) })
        else { return nil }

        func fields(_ pairs: [[String]]) -> HeaderFields {
            pairs.filter { $0.count == 2 }.reduce(into: HeaderFields()) { fields, pair in
                fields.append(pair[0], bytes: pair[1].unicodeScalars.map { UInt8(truncatingIfNeeded: $0.value) })
            }
        }
        let head = IncomingHead(
            version: version, status: ResponseStatus(code: Int(contents.status), reasonPhrase: contents.reason),
            headers: fields(contents.fields))
        record = CacheRecord(
            response: StoredResponse(head, requestTime: Int(contents.requested), responseTime: Int(contents.received)),
            variant: contents.variant, trailers: fields(contents.trailers))
    }

    /// Reads the whole body, so that damage is a miss and not a failure halfway through.
    var isSound: Bool {
        var checksum = CRC32()
        for start in stride(from: 0, to: bodyLength, by: CacheEntry.pieceSize) {
            guard let piece = try? read(start..<min(bodyLength, start + CacheEntry.pieceSize)) else { return false }
            checksum.add(piece)
        }
        return checksum.value == bodyChecksum
    }

    /// The file stays open, so it can be read whatever other processes do to its name.
    func read(_ range: Range<Int>) throws(DirectError) -> [UInt8] {
        guard let bytes = try? file.read(upTo: range.count, at: range.lowerBound), bytes.count == range.count else {
            throw DirectError(.fileFailed, "a stored response can no longer be read")
        }
        return bytes
    }
}

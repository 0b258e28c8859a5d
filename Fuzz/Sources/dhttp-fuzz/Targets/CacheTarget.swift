import Glibc

@testable import DirectHTTP
@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: 0, a status, the time passed, and the headers of a response, a request and a 304; or 1 and an entry's record.
enum CacheTarget: FuzzTarget {
    private static let received = 1_700_000_000

    static func run(_ input: inout Input) {
        guard !input.flag() else { return readRecord(input.rest()) }
        let status = ResponseStatus(code: input.choice([200, 302, 404, 206, 500]))
        let now = received + input.choice([0, 5, 100, 100_000, -100, 1 << 39])
        let head = IncomingHead(version: .http11, status: status, headers: HeaderFields(lines: input.field()))
        let request = HeaderFields(lines: input.field())
        let update = HeaderFields(lines: input.field())
        var response = StoredResponse(head, requestTime: received - 1, responseTime: received)
        checkRules(response, request: request, now: now)

        let notModified = IncomingHead(version: .http11, status: 304, headers: update)
        require(response.isConfirmed(by: response.head), "a response confirms itself")
        if response.isConfirmed(by: notModified) {
            let before = response.head.headers
            response.freshen(with: notModified, requestTime: now, responseTime: now)
            for name in ["content-length", "content-encoding"] {
                requireEqual(response.head.headers[name], before[name], "a 304 leaves the body's description")
            }
        }
        if let range = request["range"].flatMap({ ByteRange.parse($0, length: 100) }) {
            require(!range.isEmpty && range.clamped(to: 0..<100) == range, "a range lies within the body")
        }
        checkFile(CacheRecord(response: response, variant: "v", trailers: update), body: request.flatMap(\.bytes))
    }

    private static func checkRules(_ response: StoredResponse, request: HeaderFields, now: UnixTime) {
        let control = CacheControl(response.head.headers)
        require(
            !response.mayBeStored || !control.has("no-store") || control.has("must-understand"), "no-store is obeyed")
        let use = response.use(for: request, mode: .standard, now: now)
        let standsIn = response.allowsStaleIfError(for: request, now: now)
        require(!control.has("no-cache") || (use == .validate && !standsIn), "no-cache is obeyed")
        require(!control.has("must-revalidate") || use == .validate || use == .serve(.hit), "must-revalidate is obeyed")
        requireEqual(response.use(for: request, mode: .revalidate, now: now), .validate, "revalidating asks the server")
        if response.use(for: request, mode: .cacheOnly, now: now) == .serve(.hit) {
            requireEqual(
                response.use(for: request, mode: .cacheOnly, now: response.responseTime), .serve(.hit),
                "nothing grows fresher with time")
        }
        require(response.head(at: now).headers["age"]?.utf8.decimalValue != nil, "the age is a number")

        var other = request
        other.append("X-Other", "1")
        require(
            (response.selection(by: other) != response.selection(by: request))
                == response.head.headers.tokens("vary").contains("x-other"), "just the headers in Vary select")
        var conditions = HeaderFields()
        response.addValidators(to: &conditions)
        requireEqual(attempt(conditions.checkForSending).refusal, nil, "validators can be sent")
    }

    private static func checkFile(_ record: CacheRecord, body: [UInt8]) {
        guard let ending = try? EntryFile.ending(for: record, body: CRC32(of: body)), let entry = open(body + ending),
            entry.isSound
        else { fail("an entry that was just written is not sound") }
        requireEqual(entry.record.response.head, record.response.head, "a head survives being stored")
        requireEqual(entry.record.trailers, record.trailers, "trailers survive being stored")
        requireEqual(try? entry.read(0..<entry.bodyLength), body, "a body survives being stored")

        var damaged = body + ending
        let offset = damaged.shorterCount
        require(open(Array(damaged.prefix(offset)))?.isSound != true, "a cut entry is a miss")
        require(entry.bodyLength <= offset || !entry.isSound, "an entry that is cut while open is a miss")
        damaged[offset] ^= 0x10
        require(open(damaged)?.isSound != true, "a damaged entry is a miss")
    }

    /// A right checksum gets the fuzzer's bytes as far as the JSON.
    private static func readRecord(_ json: [UInt8]) {
        let numbers = [json.count, Int(CRC32(of: json).value), 0].flatMap { [UInt8](bigEndian: $0, width: 4) }
        guard let entry = open(json + numbers + "DHCACHE1".utf8) else { return }
        checkRules(entry.record.response, request: [:], now: received)
    }

    private static let scratch = tmpfile().map(fileno) ?? -1

    private static func open(_ contents: [UInt8]) -> EntryFile? {
        guard pwrite(scratch, contents, contents.count, 0) == contents.count, ftruncate(scratch, contents.count) == 0,
            let file = try? File(reading: "/proc/self/fd/\(scratch)")
        else { fail("the scratch file cannot be used") }
        return EntryFile(file)
    }
}

import DirectHTTPFoundation
import Dispatch
import Synchronization

// Apple's Foundation has a `Host` too.
import struct DirectHTTPCore.Host

/// The answer cache on disk: JSON with a version, replaced atomically.
final class AnswerFile: Sendable {
    typealias SavedConfigs = [(key: RecordCache.Key, configs: RecordCache.Configs)]

    private struct Answer: Codable {
        let name: String
        let resolver: String
        /// `ResolverStep.serviceDigest`. Version 1 has none, so its answers from such resolvers match no step.
        let service: String?
        /// Each with its port, if it has one of its own.
        let addresses: [String]
        /// Unix time in seconds.
        let expires: Int64
        /// True for an answer that was first saved in version 1 or 2, which have no `records`.
        var predatesRecords: Bool?
        /// The checks that it has passed: its step's `expectedAlias`, and `maxPlausibleLifetime` in seconds.
        let alias: String?
        let maxLifetime: Int64?

        func hasPassedChecks(of step: ResolverStep) -> Bool {
            (step.expectedAlias == nil || step.expectedAlias == alias)
                && maxLifetime ?? .max <= step.maxPlausibleLifetime?.components.seconds ?? .max
        }
    }

    /// What a name's HTTPS records said about ECH.
    private struct Records: Codable {
        let name: String
        let port: UInt16
        let resolver: String
        let service: String?
        /// The ECHConfigLists, in base 64. Empty if there were none.
        let ech: [Data]
        let expires: Int64
    }

    private struct Contents: Decodable {
        var format: String?
        var version = AnswerFile.version
        var answers: [Answer] = []
        var records: [Records]?
    }

    private struct Version: Decodable {
        let version: Int
    }

    private struct Skipped: Decodable {
        init(from _: any Decoder) {}
    }

    private static let version = 3
    private static let opening = #"{"format":"direct-http-dns","#

    private let path: String
    private let steps: [ResolverStep]
    private let sources: [(name: String, service: String?)]
    private let limits: AnswerCacheConfiguration
    private let warn: @Sendable (String) -> Void
    private let queue = DispatchQueue(label: "DirectHTTP.answers")
    private let isSaveScheduled = Atomic(false)
    /// The answers of other resolvers and accounts, which are saved again. Nil if the file is not ours to replace.
    private let others = Mutex<Contents?>(Contents())

    init(
        path: String, steps: [ResolverStep], names: [String], limits: AnswerCacheConfiguration,
        warn: @escaping @Sendable (String) -> Void
    ) {
        self.path = path
        self.steps = steps
        sources = Array(zip(names, steps.map(\.serviceDigest)))
        self.limits = limits
        self.warn = warn
    }

    /// Returns a warning if the file cannot be used.
    func load(into cache: inout AnswerCache, configs: inout SavedConfigs, now: Instant) -> String? {
        let contents: Contents
        do { contents = try read() } catch { return "the DNS cache \"\(path.printable)\" \(error.reason)" }
        let wallClock = Date().timeIntervalSince1970
        func nanoseconds(until time: Int64) -> Int64 { Int64((Double(time) - wallClock).clamped(to: -1e9...1e9) * 1e9) }
        var unused: [Answer] = []
        for var answer in contents.answers {
            if contents.version < 3 { answer.predatesRecords = true }
            let remaining = nanoseconds(until: answer.expires)
            guard let resolver = sources.firstIndex(where: { $0 == (answer.resolver, answer.service) }) else {
                if -remaining < Interval(limits.staleIfFailing).nanoseconds { unused.append(answer) }
                continue
            }
            let addresses = answer.addresses.prefix(ResolverStep.maxAddresses)
                .compactMap { IPAddress(parsing: $0).map(Endpoint.init) ?? (try? Endpoint($0)) }
                .filter { !$0.address.isUnspecified }
            // The run that saved the answer may have had other checks.
            guard !addresses.isEmpty, addresses.map(\.address).allSatisfy(steps[resolver].allows),
                answer.hasPassedChecks(of: steps[resolver])
            else { continue }
            let key = AnswerCache.Key(name: answer.name.asciiLowercased, resolver: resolver)
            cache.restore(
                addresses, for: key, expires: Instant(nanoseconds: now.nanoseconds + remaining),
                predatesRecords: answer.predatesRecords == true, now: now)
        }
        var unusedRecords: [Records] = []
        for records in contents.records ?? [] {
            let remaining = nanoseconds(until: records.expires)
            guard remaining > 0, let host = try? Host(name: records.name) else { continue }
            guard let resolver = sources.firstIndex(where: { $0 == (records.resolver, records.service) }) else {
                unusedRecords.append(records)
                continue
            }
            let saved = RecordCache.Configs(
                lists: records.ech.map(Array.init), expires: now + Interval(nanoseconds: remaining))
            configs.append((RecordCache.Key(host: host, port: records.port, resolver: resolver), saved))
        }
        let capacity = max(0, limits.capacity)
        let kept = Contents(answers: Array(unused.prefix(capacity)), records: Array(unusedRecords.prefix(capacity)))
        others.withLock { $0 = kept }
        return nil
    }

    /// A mistaken path must not cost its owner the file, so only one that is plainly ours is replaced later.
    private func read() throws(DirectError) -> Contents {
        func foreign(_ predicate: String) -> DirectError {
            others.withLock { $0 = nil }
            return DirectError(.fileFailed, "is ignored and left as it is, since it \(predicate)")
        }
        // Opening a pipe would wait for a writer.
        if let status = try? FileStatus(of: path), !status.isRegular {
            throw foreign("is not a regular file")
        }
        let data: Data
        do { data = Data(try File.contents(of: path)) } catch {
            guard error.isMissing else { throw foreign("cannot be read: \(error)") }
            return Contents()
        }
        guard data.contains(where: { $0 > .space }) else { return Contents() }
        if let version = try? JSONDecoder().decode(Version.self, from: data).version, version > Self.version {
            throw foreign("is in another version of the format")
        }
        let isMarked = data.starts(with: Self.opening.utf8)
        guard let contents = try? JSONDecoder().decode(Contents.self, from: data) else {
            throw isMarked ? DirectError(.fileFailed, "is damaged and is ignored") : foreign("holds something else")
        }
        let isVersion1 =
            contents.version == 1 && (try? JSONDecoder().decode([String: Skipped].self, from: data))?.count == 2
        guard isVersion1 || contents.format == "direct-http-dns" else { throw foreign("holds something else") }
        return contents
    }

    /// Changes that come while a save is waiting share it.
    func scheduleSave(_ snapshot: @escaping @Sendable () -> (AnswerCache, SavedConfigs, now: Instant)) {
        guard let others = others.withLock({ $0 }), !isSaveScheduled.exchange(true, ordering: .acquiringAndReleasing)
        else { return }
        queue.async { [self] in
            isSaveScheduled.store(false, ordering: .releasing)
            let (cache, configs, now) = snapshot()
            do {
                // The mark comes first, so that what is left of a damaged file can be recognised.
                let answers = try JSONEncoder().encode(answers(in: cache, now: now) + others.answers)
                let records = try JSONEncoder().encode(records(in: configs, now: now) + (others.records ?? []))
                var bytes = Array((Self.opening + #""version":\#(Self.version),"answers":"#).utf8) + answers
                bytes += Array(#","records":"#.utf8) + records
                try File.replace(path, with: bytes + "}\n".utf8)
            } catch {
                warn("the DNS cache \"\(path.printable)\" cannot be written: \(error)")
            }
        }
    }

    func flush() async {
        await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
    }

    private func answers(in cache: AnswerCache, now: Instant) -> [Answer] {
        cache.answers.map { key, addresses, expires in
            Answer(
                name: key.name, resolver: sources[key.resolver].name, service: sources[key.resolver].service,
                addresses: addresses.map(\.description), expires: Self.unixTime(of: expires, now: now),
                predatesRecords: cache.predatesRecords(key) ? true : nil, alias: steps[key.resolver].expectedAlias,
                maxLifetime: steps[key.resolver].maxPlausibleLifetime?.components.seconds)
        }
    }

    private static func unixTime(of instant: Instant, now: Instant) -> Int64 {
        Int64(Date().timeIntervalSince1970 + (Double(instant.nanoseconds) - Double(now.nanoseconds)) / 1e9)
    }

    private func records(in configs: SavedConfigs, now: Instant) -> [Records] {
        configs.map { key, configs in
            Records(
                name: key.host.text, port: key.port, resolver: sources[key.resolver].name,
                service: sources[key.resolver].service, ech: configs.lists.map { Data($0) },
                expires: Self.unixTime(of: configs.expires, now: now))
        }
    }
}

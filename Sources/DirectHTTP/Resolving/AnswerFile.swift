import Dispatch
import FoundationEssentials
import Glibc
import Synchronization

/// The answer cache on disk: JSON with a version, replaced atomically.
final class AnswerFile: Sendable {
    private struct Answer: Codable {
        let name: String
        let resolver: String
        /// `ResolverStep.serviceDigest`. Version 1 has none, so its answers from such resolvers match no step.
        let service: String?
        /// Each with its port, if it has one of its own.
        let addresses: [String]
        /// Unix time in seconds.
        let expires: Int64
    }

    private struct Contents: Decodable {
        let format: String?
        let version: Int
        let answers: [Answer]
    }

    private struct Version: Decodable {
        let version: Int
    }

    private struct Skipped: Decodable {
        init(from _: any Decoder) {}
    }

    private static let opening = #"{"format":"direct-http-dns","#

    private let path: String
    private let steps: [ResolverStep]
    private let sources: [(name: String, service: String?)]
    private let limits: AnswerCacheConfiguration
    private let warn: @Sendable (String) -> Void
    private let queue = DispatchQueue(label: "DirectHTTP.answers")
    private let isSaveScheduled = Atomic(false)
    /// The answers of other resolvers and accounts, which are saved again. Nil if the file is not ours to replace.
    private let others = Mutex<[Answer]?>([])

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
    func load(into cache: inout AnswerCache, now: Instant) -> String? {
        let answers: [Answer]
        do { answers = try read() } catch { return "the DNS cache \"\(path.printable)\" \(error.reason)" }
        let wallClock = Date().timeIntervalSince1970
        var unused: [Answer] = []
        for answer in answers {
            let remaining = Int64((Double(answer.expires) - wallClock).clamped(to: -1e9...1e9) * 1e9)
            guard let resolver = sources.firstIndex(where: { $0 == (answer.resolver, answer.service) }) else {
                if -remaining < Interval(limits.staleIfFailing).nanoseconds { unused.append(answer) }
                continue
            }
            let addresses = answer.addresses.prefix(ResolverStep.maxAddresses)
                .compactMap { IPAddress(parsing: $0).map(Endpoint.init) ?? (try? Endpoint($0)) }
                .filter { !$0.address.isUnspecified }
            // The run that saved the answer may have allowed other networks.
            guard !addresses.isEmpty, addresses.map(\.address).allSatisfy(steps[resolver].allows) else { continue }
            let key = AnswerCache.Key(name: answer.name.asciiLowercased, resolver: resolver)
            cache.restore(addresses, for: key, expires: Instant(nanoseconds: now.nanoseconds + remaining), now: now)
        }
        others.withLock { [unused] in $0 = Array(unused.prefix(max(0, limits.capacity))) }
        return nil
    }

    /// A mistaken path must not cost its owner the file, so only one that is plainly ours is replaced later.
    private func read() throws(DirectError) -> [Answer] {
        func foreign(_ predicate: String) -> DirectError {
            others.withLock { $0 = nil }
            return DirectError(.fileFailed, "is ignored and left as it is, since it \(predicate)")
        }
        // Opening a pipe would wait for a writer.
        var status = stat()
        if stat(path.systemPath, &status) == 0, status.st_mode & S_IFMT != S_IFREG {
            throw foreign("is not a regular file")
        }
        let data: Data
        do { data = Data(try File.contents(of: path)) } catch {
            guard error.number == ENOENT else { throw foreign("cannot be read: \(error)") }
            return []
        }
        guard data.contains(where: { $0 > .space }) else { return [] }
        if let version = try? JSONDecoder().decode(Version.self, from: data).version, version > 2 {
            throw foreign("is in another version of the format")
        }
        let isMarked = data.starts(with: Self.opening.utf8)
        guard let contents = try? JSONDecoder().decode(Contents.self, from: data) else {
            throw isMarked ? DirectError(.fileFailed, "is damaged and is ignored") : foreign("holds something else")
        }
        let isVersion1 =
            contents.version == 1 && (try? JSONDecoder().decode([String: Skipped].self, from: data))?.count == 2
        guard isVersion1 || contents.format == "direct-http-dns" else { throw foreign("holds something else") }
        return contents.answers
    }

    /// Changes that come while a save is waiting share it.
    func scheduleSave(_ snapshot: @escaping @Sendable () -> (AnswerCache, now: Instant)) {
        guard let others = others.withLock({ $0 }), !isSaveScheduled.exchange(true, ordering: .acquiringAndReleasing)
        else { return }
        queue.async { [self] in
            isSaveScheduled.store(false, ordering: .releasing)
            let (cache, now) = snapshot()
            do {
                // The mark comes first, so that what is left of a damaged file can be recognised.
                let answers = try JSONEncoder().encode(answers(in: cache, now: now) + others)
                try File.replace(
                    path, with: Array((Self.opening + #""version":2,"answers":"#).utf8) + answers + "}\n".utf8)
            } catch {
                warn("the DNS cache \"\(path.printable)\" cannot be written: \(error)")
            }
        }
    }

    func flush() async {
        await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
    }

    private func answers(in cache: AnswerCache, now: Instant) -> [Answer] {
        let wallClock = Date().timeIntervalSince1970
        return cache.answers.map { key, addresses, expires in
            Answer(
                name: key.name, resolver: sources[key.resolver].name, service: sources[key.resolver].service,
                addresses: addresses.map(\.description),
                expires: Int64(wallClock + (Double(expires.nanoseconds) - Double(now.nanoseconds)) / 1e9))
        }
    }
}

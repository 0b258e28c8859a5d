import Dispatch
import FoundationEssentials
import Glibc
import Synchronization

/// The answer cache on disk: JSON with a version, replaced atomically.
final class AnswerFile: Sendable {
    private struct Contents: Codable {
        struct Answer: Codable {
            let name: String
            let resolver: String
            let addresses: [String]
            /// Unix time in seconds.
            let expires: Int64
        }

        var version = 1
        let answers: [Answer]
    }

    private struct Header: Decodable {
        let version: Int
    }

    private let path: String
    private let resolverNames: [String]
    private let warn: @Sendable (String) -> Void
    private let queue = DispatchQueue(label: "DirectHTTP.answers")
    private let isSaveScheduled = Atomic(false)
    /// Set if the file is something else than a damaged cache, so that it is not ours to replace.
    private let isForeign = Atomic(false)

    init(path: String, resolverNames: [String], warn: @escaping @Sendable (String) -> Void) {
        self.path = path
        self.resolverNames = resolverNames
        self.warn = warn
    }

    func load(into cache: inout AnswerCache, for steps: [ResolverStep], now: Instant) {
        guard let contents = read() else { return }
        let wallClock = Date().timeIntervalSince1970
        for answer in contents.answers {
            let addresses = answer.addresses.prefix(ResolverStep.mostAddresses).compactMap(IPAddress.init(parsing:))
            // The run that saved the answer may have allowed other networks.
            guard let resolver = resolverNames.firstIndex(of: answer.resolver), !addresses.isEmpty,
                addresses.allSatisfy(steps[resolver].allows)
            else { continue }
            let remaining = Int64((Double(answer.expires) - wallClock).clamped(to: -1e9...1e9) * 1e9)
            let key = AnswerCache.Key(name: answer.name.asciiLowercased, resolver: resolver)
            cache.restore(addresses, for: key, expires: Instant(nanoseconds: now.nanoseconds + remaining), now: now)
        }
    }

    private func read() -> Contents? {
        func leaveAlone(_ predicate: String) -> Contents? {
            isForeign.store(true, ordering: .relaxed)
            warn("the DNS cache \"\(path.printable)\" is ignored and left as it is, since it \(predicate)")
            return nil
        }
        // Opening a pipe would wait for a writer.
        var status = stat()
        if stat(path.systemPath, &status) == 0, status.st_mode & S_IFMT != S_IFREG {
            return leaveAlone("is not a regular file")
        }
        let text: [UInt8]
        do { text = try File.contents(of: path) } catch {
            return error.number == ENOENT ? nil : leaveAlone("cannot be read: \(error)")
        }
        guard let first = text.first(where: { $0 > .space }) else { return nil }
        if let header = try? JSONDecoder().decode(Header.self, from: Data(text)), header.version != 1 {
            return leaveAlone("is in another version of the format")
        }
        do { return try JSONDecoder().decode(Contents.self, from: Data(text)) } catch {
            // A mistaken path must not cost its owner the file.
            guard "{" ~= first, text.contains("\"answers\"".utf8) else { return leaveAlone("holds something else") }
            warn("the DNS cache \"\(path.printable)\" is damaged and is ignored: \(error.decodingProblem)")
            return nil
        }
    }

    /// Changes that come while a save is waiting share it.
    func scheduleSave(_ snapshot: @escaping @Sendable () -> (AnswerCache, now: Instant)) {
        guard !isForeign.load(ordering: .relaxed), !isSaveScheduled.exchange(true, ordering: .acquiringAndReleasing)
        else { return }
        queue.async { [self] in
            isSaveScheduled.store(false, ordering: .releasing)
            let (cache, now) = snapshot()
            do { try File.replace(path, with: Array(try JSONEncoder().encode(contents(of: cache, now: now)))) } catch {
                warn("the DNS cache \"\(path.printable)\" cannot be written: \(error)")
            }
        }
    }

    func flush() async {
        await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
    }

    private func contents(of cache: AnswerCache, now: Instant) -> Contents {
        let wallClock = Date().timeIntervalSince1970
        return Contents(
            answers: cache.answers.map { key, addresses, expires in
                Contents.Answer(
                    name: key.name, resolver: resolverNames[key.resolver], addresses: addresses.map(\.description),
                    expires: Int64(wallClock + (Double(expires.nanoseconds) - Double(now.nanoseconds)) / 1e9))
            })
    }
}

import CoreCopy
import Glibc

/// Work that a peer or a caller can size, at a tenth of what the default limits admit and at all of it.
struct ScalingCase {
    typealias Work = () throws -> Void

    let name: String
    /// Of repeated parts, in the larger input.
    let count: Int
    let prepare: (Int) throws -> Work

    init(_ name: String, upTo count: Int, prepare: @escaping (Int) throws -> Work) {
        self.name = name
        self.count = count
        self.prepare = prepare
    }
}

struct WorseThanLinear: Error {
    let cases: [String]
}

/// Prints what ten times the input costs. Quadratic work would show as 100; caches and noise can make 10 into 25.
func measureScaling() throws {
    let highestRatio = 35.0
    var failed: [String] = []
    print("\n| Input | Parts | µs | Times the cost of a tenth |\n|---|--:|--:|--:|")
    for item in try parserCases() + fieldCases() + urlCases() + cookieCases() + poolCases() {
        let small = try leastTime(item.prepare(item.count / 10))
        let large = try leastTime(item.prepare(item.count))
        print("| \(item.name) | \(item.count) | \(Int(large / .microseconds(1))) | \(rounded(large / small)) |")
        if large / small > highestRatio { failed.append(item.name) }
    }
    guard failed.isEmpty else { throw WorseThanLinear(cases: failed) }
}

/// The thread's own CPU time for the best of several calls, since noise only ever adds to it.
private func leastTime(_ work: ScalingCase.Work) throws -> Duration {
    func cpuTime() -> Duration {
        var time = timespec()
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time)
        return .seconds(time.tv_sec) + .nanoseconds(time.tv_nsec)
    }
    let end = cpuTime() + .milliseconds(60)
    var least = Duration.seconds(Int32.max)
    repeat {
        let start = cpuTime()
        try work()
        least = min(least, cpuTime() - start)
    } while cpuTime() < end
    return least
}

private func times(_ count: Int, _ text: String) -> String { String(repeating: text, count: count) }

private func numbered(_ count: Int, _ part: (Int) -> String) -> String {
    (0..<count).map { part(100_000 + $0) }.joined()
}

private func url(_ text: String, base: DirectURL? = nil) throws -> DirectURL {
    try DirectURL(parsing: text.utf8, base: base) { $0 }
}

/// Parses a whole response that arrives in pieces of `size` bytes.
@discardableResult private func parse(_ response: [UInt8], inPiecesOf size: Int = .max) throws -> IncomingHead {
    var parser = ResponseParser(answeringHead: false, limits: ResponseLimits())
    var (head, hasEnded): (IncomingHead?, Bool) = (nil, false)
    try response.withUnsafeBytes { bytes in
        var rest = bytes
        while !rest.isEmpty {
            var input = rest.take(size)
            while let event = try parser.next(from: &input) {
                if case .head(let parsed) = event { head = parsed }
                if case .end = event { hasEnded = true }
            }
        }
    }
    guard let head, hasEnded else { throw WrongResult() }
    return head
}

private func parserCases() -> [ScalingCase] {
    let empty = "HTTP/1.1 204 No Content\r\n"
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    let value = times(200, "v")
    let responses: [(String, Int, (Int) -> String)] = [
        ("headers", 1000, { empty + numbered($0) { "x\($0): \(value)\r\n" } + "\r\n" }),
        ("headers of one name", 1000, { empty + times($0, "Connection: \(value)\r\n") + "\r\n" }),
        ("bytes of one header", 250_000, { empty + "x: \(times($0, "v"))\r\n\r\n" }),
        ("folded lines", 50_000, { empty + "x: v\r\n\(times($0, " v\r\n"))\r\n" }),
        ("blank lines before a head", 100_000, { times($0, "\r\n") + empty + "\r\n" }),
        ("trailers", 1000, { chunked + "0\r\n" + numbered($0) { "x\($0): \(value)\r\n" } + "\r\n" }),
        ("bytes of a chunk-size line", 16_000, { chunked + "1;\(times($0, "e"))\r\nv\r\n0\r\n\r\n" }),
        ("chunks of one byte", 50_000, { chunked + times($0, "1\r\nv\r\n") + "0\r\n\r\n" }),
        ("interim responses", 30, { times($0, "HTTP/1.1 103 Early Hints\r\nLink: \(value)\r\n\r\n") + empty + "\r\n" }),
    ]
    return responses.flatMap { name, count, text in
        [(name, Int.max), (name + ", a byte at a time", 1)].map { name, size in
            ScalingCase(name, upTo: count) { count in
                let response = Array(text(count).utf8)
                return { try parse(response, inPiecesOf: size) }
            }
        }
    }
}

private func fieldCases() throws -> [ScalingCase] {
    let site = try url("https://a.test/")
    func reading(
        _ name: String, upTo count: Int, _ lines: @escaping (Int) -> String, with read: @escaping (IncomingHead) -> Bool
    ) -> ScalingCase {
        ScalingCase(name, upTo: count) { count in
            let head = try parse(Array("HTTP/1.1 204 No Content\r\n\(lines(count))\r\n\r\n".utf8))
            return { guard read(head) else { throw WrongResult() } }
        }
    }
    func keepsCookies(_ head: IncomingHead) -> Bool {
        var store = CookieStore(limits: CookieLimits())
        for value in head.headers.rawValues("set-cookie") {
            guard let cookie = StoredCookie(setCookie: value, in: CookieScope(site), now: 0, isPublicSuffix: nil) else {
                continue
            }
            store.receive(cookie, isFromSecureURL: true, now: 0)
        }
        return !store.use(for: site, now: 0).isEmpty
    }
    func caches(_ head: IncomingHead) -> Bool {
        var stored = StoredResponse(head, requestTime: 0, responseTime: 0)
        stored.freshen(with: head, requestTime: 0, responseTime: 0)
        _ = stored.selection(by: ["Accept": "*/*"])
        return stored.isConfirmed(by: head) && stored.mayBeStored
            && stored.use(for: [:], mode: .standard, now: 1) == .validate
    }
    func challenges(_ head: IncomingHead) -> Bool {
        DigestChallenge.best(of: AuthenticationScheme.offered(in: head.headers)) != nil
    }
    func marks(_ count: Int) -> String { times(count / 2, "\u{301}") + times(count / 2, "\u{316}") }
    let digest = "WWW-Authenticate: Digest nonce=n"
    return [
        reading("cookies", upTo: 170, { numbered($0) { "Set-Cookie: c\($0)=v\r\n" } + "x: y" }, with: keepsCookies),
        reading(
            "cookie attributes", upTo: 25_000, { "Set-Cookie: c=v" + numbered($0) { ";a\($0)" } }, with: keepsCookies),
        reading("cache directives", upTo: 25_000, { "Cache-Control: " + numbered($0) { "d\($0)," } }, with: caches),
        reading("names in Vary", upTo: 25_000, { "Vary: " + numbered($0) { "n\($0)," } }, with: caches),
        reading("names in Connection", upTo: 25_000, { "Connection: " + numbered($0) { "n\($0)," } }, with: caches),
        reading(
            "headers of a 304", upTo: 990, { numbered($0) { "\(times(200, "x"))\($0): v\r\n" } + "x: y" }, with: caches),
        reading("combining marks in Vary", upTo: 120_000, { "Vary: a" + marks($0) }, with: caches),
        reading("challenges", upTo: 10_000, { digest + times($0, ", Digest nonce=n") }, with: challenges),
        reading("parameters of a challenge", upTo: 25_000, { digest + numbered($0) { ",p\($0)=v" } }, with: challenges),
        reading(
            "escapes in a challenge", upTo: 120_000, { digest + ", realm=\"\(times($0, "\\\""))\"" }, with: challenges),
        reading("combining marks in a challenge", upTo: 120_000, { digest + ", realm=" + marks($0) }, with: challenges),
    ]
}

private func urlCases() throws -> [ScalingCase] {
    let base = try url("https://a.test/")
    let references: [(String, Int, (Int) -> String)] = [
        ("segments of a path", 120_000, { times($0, "a/") }),
        ("segments that are taken back", 50_000, { times($0, "a/") + times($0, "../") }),
        ("bytes to percent-encode", 250_000, { "?" + times($0, "\"") }),
        ("at signs in a URL", 250_000, { "//\(times($0, "@"))a.test" }),
    ]
    let labels = ScalingCase("labels of a host, looked up in a cookie jar", upTo: 50_000) { count in
        var store = CookieStore(limits: CookieLimits())
        if let cookie = StoredCookie(
            setCookie: ArraySlice("c=v".utf8), in: CookieScope(base), now: 0, isPublicSuffix: nil)
        {
            store.load([cookie], now: 0)
        }
        let text = "https://\(times(count, "a."))test/"
        return {
            guard let far = try? url(text) else { return }
            guard store.use(for: far, now: 0).isEmpty else { throw WrongResult() }
        }
    }
    let file = ScalingCase("cookies of one domain in a file", upTo: 20_000) { count in
        let contents = Array(numbered(count) { "a.test\tFALSE\t/\tFALSE\t0\tc\($0)\tv\n" }.utf8)
        return {
            var store = CookieStore(limits: CookieLimits())
            store.load(try NetscapeCookieFile.parse(contents) { $0 }, now: 0)
            guard store.all(now: 0).count == count else { throw WrongResult() }
        }
    }
    return references.map { name, count, reference in
        ScalingCase(name, upTo: count) { count in
            let text = reference(count)
            return { guard try url(text, base: base).host == "a.test" else { throw WrongResult() } }
        }
    } + [labels, file]
}

/// Each cookie must cost the same however many hosts the jar has, so as many of both cost linear time.
private func cookieCases() -> [ScalingCase] {
    func cookie(_ text: String, from site: String) throws -> StoredCookie {
        let scope = CookieScope(try url(site))
        guard
            let cookie = StoredCookie(
                setCookie: ArraySlice(text.utf8), in: scope, now: 0, isPublicSuffix: { _, _ in false })
        else { throw WrongResult() }
        return cookie
    }
    return [("for one host", "s=v"), ("for their domain", "c=v; Domain=a.test")].map { scope, text in
        ScalingCase("sibling hosts in a jar, and as many cookies from http \(scope)", upTo: 2990) { count in
            var store = CookieStore(limits: CookieLimits())
            store.load(try (0..<count).map { try cookie("s=v; Secure", from: "https://h\($0).a.test/") }, now: 0)
            let cleartext = try cookie(text, from: "http://x.a.test/")
            let site = try url("http://x.a.test/")
            return {
                for _ in 0..<count { store.receive(cleartext, isFromSecureURL: false, now: 0) }
                guard store.use(for: site, now: 0) == [cleartext] else { throw WrongResult() }
            }
        }
    }
}

private func poolCases() -> [ScalingCase] {
    [false, true].map { hasLimit in
        let name = "requests with an address each" + (hasLimit ? ", and connections for half of them" : "")
        return ScalingCase(name, upTo: 2000) { count in
            let peers = (0..<count).map { Endpoint(address: IPAddress(family: .ipv4, bits: UInt128($0)), port: 443) }
            return {
                var pool = PoolState(
                    maxConnections: hasLimit ? count / 2 : 64, limitsByPeers: !hasLimit, maxWaiters: .max,
                    expectedCapacity: nil)
                for peer in peers { _ = pool.enqueue(ConnectionRequest(peers: [peer])) }
                var started: ArraySlice<PoolState.Action> = []
                repeat {
                    switch started.popFirst() {
                    case .connect(let id, let wanted): _ = pool.connectSucceeded(id, peer: wanted.peers[0], capacity: 1)
                    case .assign(_, let connection): pool.released(connection)
                    default: break
                    }
                    while let action = pool.nextAction() { started.append(action) }
                } while !started.isEmpty
                guard pool.waiterCount == 0 else { throw WrongResult() }
            }
        }
    }
}

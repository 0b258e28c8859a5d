import Foundation
import Testing

@testable import DirectHTTP

/// Interprets the public http-tests/cache-tests suite against a real server, on a fake clock.
@Suite(.takesTurns) struct CacheConformanceTests {
    /// Each with its reason, which docs/cache.md repeats.
    static let expectedMisses: Set = [
        // A response with an unknown transfer coding is refused.
        "headers-store-Transfer-Encoding",
        // A cookie is set once, and never from the cache.
        "headers-store-Set-Cookie", "headers-store-Set-Cookie2",
        // An unknown request header or a cookie may say who is asking.
        "vary-cache-key", "other-cookie",
        // The test runs over cleartext, where `immutable` does not count.
        "cc-resp-immutable-fresh",
        // Responses to POST are not stored.
        "method-POST",
        // The order and the weights of languages are not interpreted.
        "vary-normalise-lang-order", "vary-normalise-lang-select",
        // Partial responses are not stored.
        "partial-store-partial-reuse-partial", "partial-store-partial-reuse-partial-byterange",
        "partial-store-partial-reuse-partial-absent", "partial-store-partial-reuse-partial-suffix",
        "partial-store-partial-complete",
    ]

    @Test(.needsConformanceData, arguments: [false, true]) func thePrivateCacheTestsPass(onDisk: Bool) async throws {
        let data = try Data(contentsOf: URL(fileURLWithPath: conformanceData! + "/cache-tests/tests.json"))
        let suites = try #require(JSONSerialization.jsonObject(with: data) as? [[String: Any]])
        let tests = suites.flatMap { $0["tests"] as? [[String: Any]] ?? [] }
            .filter {
                $0["cdn_only"] as? Bool != true && $0["browser_skip"] as? Bool != true
                    && $0["kind"] as? String != "check"
            }
        let scratch = try Scratch()
        let run = try Run(cache: onDisk ? .disk(directory: scratch.path) : .memory())
        var misses: [String: String] = [:]
        for test in tests {
            let id = try #require(test["id"] as? String)
            misses[id] = await run.firstFault(of: test["requests"] as? [[String: Any]] ?? [], id: id)
        }
        #expect(tests.count == 137 + 77)
        #expect(misses.filter { !Self.expectedMisses.contains($0.key) } == [:])
        #expect(Self.expectedMisses.subtracting(misses.keys) == [])
    }
}

private struct Run {
    /// What the server is to do next, and how many requests of this test it has had.
    struct Script: Sendable {
        var answer: Answer?
        var validation: (condition: String, value: String)?
        var seen: [ReceivedRequest] = []
    }

    let now = Watched(1_800_000_000)
    let script = Watched(Script())
    let server: TestServer
    let client: DirectClient

    init(cache: ResponseCache) throws {
        server = try TestServer(tls: nil) { [script] peer in
            while true {
                let request = try peer.readRequest()
                script.update { $0.seen.append(request) }
                guard var answer = script.value.answer else { return }
                if let (condition, value) = script.value.validation {
                    answer.status = request.headers[condition] == value ? 304 : 999
                }
                if answer.status == 304 || answer.status == 204 { answer.body = [] }
                if let length = answer.headers["content-length"].flatMap({ Int($0) }) {
                    answer.body = Array(answer.body.prefix(length))
                }
                answer.headers["Server-Request-Count"] = "\(script.value.seen.count)"
                try peer.send(answer, to: request)
            }
        }
        var cache = cache
        cache.clock = { [now] in now.value }
        client = .testing {
            ($0.options.cache, $0.options.redirects, $0.options.decodesContent) = (cache, .never, false)
        }
    }

    func firstFault(of steps: [[String: Any]], id: String) async -> String? {
        script.update { $0 = Script() }
        let token = UUID().uuidString.lowercased()
        var (earlier, lastFetch) = (HeaderFields(), now.value)
        for (index, step) in steps.enumerated() {
            let path =
                "/\(id)/\(step["filename"] as? String ?? "")" + ((step["query_arg"] as? String).map { "?" + $0 } ?? "")
            let answer = answer(for: step, number: index + 1, token: token, id: id)
            let type = step["expected_type"] as? String
            let validator = [
                "etag_validated": ("if-none-match", "etag"), "lm_validated": ("if-modified-since", "last-modified"),
            ][type ?? ""]
            let validation = validator.map { ($0.0, earlier[$0.1] ?? "") }
            script.update {
                ($0.answer, $0.validation) = (step["disconnect"] as? Bool == true ? nil : answer, validation)
            }

            let seenBefore = script.value.seen.count
            var request = try! server.request(
                path, method: RequestMethod(rawValue: step["request_method"] as? String ?? "GET"))
            request.body = (step["request_body"] as? String).map(DirectRequest.Body.text)
            request.headerFields = headers(step["request_headers"], at: now.value)
            if step["cache"] as? String == "no-cache" { request.headerFields["Cache-Control"] = "max-age=0" }
            let response = try? await client.send(request)
            try? await client.engine.background.finish()
            guard let response else { return step["disconnect"] as? Bool == true ? nil : "request \(index + 1) failed" }

            let isCached = Int(response.headerFields["server-request-count"] ?? "") ?? 0 <= seenBefore
            if !isCached { (earlier, lastFetch) = (response.headerFields, now.value) }
            guard type == nil || isCached == (type == "cached"), response.status != 999 else {
                return "response \(index + 1) is not \(type!)"
            }
            if let fault = fault(in: response, step: step, sent: answer, fetchedAt: lastFetch) {
                return "response \(index + 1): \(fault)"
            }
            if step["pause_after"] as? Bool == true { now.update { $0 += 3 } }
        }
        return nil
    }

    private func answer(for step: [String: Any], number: Int, token: String, id: String) -> Answer {
        var answer = Answer(
            (step["response_status"] as? [Any])?.first as? Int ?? 200, headers(step["response_headers"], at: now.value))
        answer.body = (step["response_body"] as? String ?? token).bytes
        for name in ["Location", "Content-Location"] where step["magic_locations"] as? Bool == true {
            answer.headers[name] = answer.headers[name].map { server.url("/\(id)/\($0)") }
        }
        answer.headers["Client-Request-Count"] = "\(number)"
        if !answer.headers.contains("date") { answer.headers["Date"] = httpDate(now.value) }
        return answer
    }

    private func fault(in response: DirectResponse, step: [String: Any], sent: Answer, fetchedAt: Int) -> String? {
        if step["disconnect"] == nil, response.status.code != step["expected_status"] as? Int ?? sent.status {
            return "status \(response.status)"
        }
        let body = (step["expected_response_text"] as? String)?.bytes ?? (sent.status == 204 ? [] : sent.body)
        if step["check_body"] as? Bool != false, response.body != body { return "body \(response.text)" }
        for case let row as [Any] in step["expected_response_headers"] as? [Any] ?? [] {
            let actual = response.headerFields[row[0] as! String]
            let holds =
                row.count == 3
                ? Int(actual ?? "") ?? 0 > row[2] as! Int : actual == headers([row], at: fetchedAt).first?.value
            if !holds { return "\(row) is \(actual ?? "absent")" }
        }
        for row in step["expected_response_headers_missing"] as? [Any] ?? [] {
            let pair = row as? [String] ?? [row as! String]
            if let actual = response.headerFields[pair[0]], pair.count == 1 || actual.contains(pair[1]) {
                return "\(pair[0]) is there"
            }
        }
        let asked = script.value.seen.last?.headers ?? [:]
        return headers(step["expected_request_headers"], at: 0).first { asked[$0.name] != $0.value }.map {
            "\($0.name) was not sent"
        }
    }

    /// A number is a date that many seconds from `time`.
    private func headers(_ rows: Any?, at time: Int) -> HeaderFields {
        (rows as? [[Any]] ?? []).reduce(into: HeaderFields()) {
            $0.append($1[0] as! String, $1[1] as? String ?? httpDate(time + ($1[1] as! Int)))
        }
    }
}

func httpDate(_ time: Int) -> String {
    var (time, parts, text) = (time, tm(), [UInt8](repeating: 0, count: 40))
    gmtime_r(&time, &parts)
    return text.withUnsafeMutableBytes {
        $0.prefix(strftime($0.baseAddress!, 40, "%a, %d %b %Y %H:%M:%S GMT", &parts)).text
    }
}

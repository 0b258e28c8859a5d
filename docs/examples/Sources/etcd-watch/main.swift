// Prints each value of an etcd key once and in order, whether the server hangs or restarts.

import DirectHTTP
import Foundation

/// etcd writes bytes in Base64, as `Data` expects, and 64-bit numbers as strings.
struct Message: Decodable {
    struct Result: Decodable {
        let events: [Event]?
        let canceled: Bool?
    }
    struct Event: Decodable { let kv: Pair }
    struct Pair: Decodable {
        let value: Data?
        let modRevision: String
    }

    let result: Result?
}

func watch(_ key: String, at url: DirectURL, from revision: inout Int, with client: DirectClient) async throws {
    let watch =
        #"{"create_request": {"key": "\#(Data(key.utf8).base64EncodedString())", "start_revision": \#(revision), "progress_notify": true}}"#
    var request = DirectRequest(method: .post, url: url, body: .text(watch))
    // The kernel accepts connections for a server that hangs, so only the wait for the head can show that.
    request.options.headTimeout = .seconds(2)
    // It has to be longer than the interval of the server's progress notices.
    request.options.silenceTimeout = .seconds(4)

    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    for try await line in try await client.open(request).validated().body.lines.bytes {
        let result = try decoder.decode(Message.self, from: Data(line)).result
        guard result?.canceled != true else { throw DirectError(.unexpectedStatus, "etcd has compacted that revision") }
        for event in result?.events ?? [] {
            say("Value \(String(decoding: event.kv.value ?? Data(), as: UTF8.self))")
            revision = Int(event.kv.modRevision).map { $0 + 1 } ?? revision
        }
    }
}

/// At once, also into a pipe.
func say(_ line: String) { FileHandle.standardOutput.write(Data((line + "\n").utf8)) }

guard CommandLine.arguments.count == 4 else {
    print("Usage: etcd-watch URL ADDRESS KEY")
    exit(2)
}

do {
    var configuration = DirectClient.Configuration()
    configuration.options.addresses = [try IPAddress(CommandLine.arguments[2])]
    let client = DirectClient(configuration: configuration)
    let url = try DirectURL("/v3/watch", relativeTo: DirectURL(CommandLine.arguments[1]))
    var revision = 1
    while true {
        do { try await watch(CommandLine.arguments[3], at: url, from: &revision, with: client) } catch
            where error.isTransient
        {
            say("Reconnecting after: \(error)")
        }
        try await Task.sleep(for: .milliseconds(.random(in: 500...1000)))
    }
} catch {
    print(error)
    exit(1)
}

// The Foundation peer. It cannot be given an address, so its URL is for localhost.
import Foundation
import FoundationNetworking

let values = Dictionary(
    CommandLine.arguments.map { $0.split(separator: "=") }.map { ($0[0], String($0[$0.count - 1])) }
) { $1 }
guard let url = values["url"].flatMap(URL.init(string:)), let total = Int(values["requests"] ?? ""),
    let callers = Int(values["concurrency"] ?? ""), let size = Int(values["size"] ?? "")
else { exit(2) }

let configuration = URLSessionConfiguration.ephemeral
configuration.httpMaximumConnectionsPerHost = callers
configuration.urlCache = nil
let session = URLSession(configuration: configuration)
try await withThrowingDiscardingTaskGroup { group in
    for caller in 0..<callers {
        group.addTask {
            for _ in stride(from: caller, to: total, by: callers)
            where try await session.data(from: url).0.count != size { exit(1) }
        }
    }
}

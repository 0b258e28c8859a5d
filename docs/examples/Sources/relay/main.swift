// Copies one URL to another with a GET and a PUT, in flat memory. The download is the upload's body, so a slow
// destination holds the source back, and a source that breaks off never looks whole to the destination.

import DirectHTTP
import DirectHTTPResolvers
import Foundation

func relay(from source: DirectURL, to destination: DirectURL, with client: DirectClient) async throws -> Int {
    var download = DirectRequest(url: source)
    // The bytes go on as they came, so the headers that describe them stay true.
    download.options.decodesContent = false
    return try await client.stream(download) { head, body in
        try head.validated()
        let length = head.headerFields["Content-Length"].flatMap { Int($0) }
        var upload = DirectRequest(method: .put, url: destination, body: .stream(body, length: length))
        for name in ["Content-Type", "Content-Encoding"] { upload.headerFields[name] = head.headerFields[name] }
        return try await client.send(upload).validated().metrics.bodyBytesSent
    }
}

let arguments = CommandLine.arguments
guard arguments.count == 3 || arguments.count == 5 else {
    print("Usage: relay SOURCE-URL DESTINATION-URL [CA-FILE HOSTS-FILE]")
    exit(2)
}

do {
    var configuration = DirectClient.Configuration()
    if arguments.count == 5 {
        configuration.trust.defaultPolicy.anchors = try TrustAnchors(file: arguments[3])
        configuration.resolving.add(try HostsResolver(file: arguments[4]))
        configuration.resolving.usesSystemResolver = false
    }
    configuration.options.silenceTimeout = .seconds(5)
    let client = DirectClient(configuration: configuration)
    print("Relayed \(try await relay(from: DirectURL(arguments[1]), to: DirectURL(arguments[2]), with: client)) bytes")
} catch {
    print(error)
    exit(1)
}

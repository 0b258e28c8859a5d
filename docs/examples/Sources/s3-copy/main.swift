// Uploads a file to S3 in parts, each a range of the file, and downloads it again. The download survives a link that
// keeps breaking, since each try resumes where the last one stopped.

import DirectHTTP
import Foundation

func upload(_ path: String, to object: DirectURL, with client: DirectClient) async throws -> Int {
    let size = try URL(filePath: path).resourceValues(forKeys: [.fileSizeKey]).fileSize ?? 0
    let partSize = max(8 << 20, size / 10_000 + 1)
    let begun = try await client.send(DirectRequest(method: .post, url: object.appending(query: [("uploads", "")])))
        .validated()
    guard let id = begun.text.firstMatch(of: /<UploadId>(.+)<\/UploadId>/).map({ String($0.1) }) else {
        throw DirectError(.decodingFailed, "the answer has no UploadId")
    }
    let upload = object.appending(query: [("uploadId", id)])

    let parts = try await withThrowingTaskGroup(of: (number: Int, etag: String).self) { group in
        var parts: [(number: Int, etag: String)] = []
        for (number, start) in zip(1..., stride(from: 0, to: max(size, 1), by: partSize)) {
            if number > 4, let part = try await group.next() { parts.append(part) }
            group.addTask {
                let request = DirectRequest(
                    method: .put, url: upload.appending(query: [("partNumber", "\(number)")]),
                    body: try .file(path, range: start..<min(start + partSize, size)))
                return (number: number, etag: try await client.send(request).validated().headerFields["ETag"] ?? "")
            }
        }
        for try await part in group { parts.append(part) }
        return parts.sorted { $0.number < $1.number }
    }

    let list = parts.map { "<Part><PartNumber>\($0.number)</PartNumber><ETag>\($0.etag)</ETag></Part>" }.joined()
    let body = DirectRequest.Body.text("<CompleteMultipartUpload>\(list)</CompleteMultipartUpload>")
    let completed = try await client.send(DirectRequest(method: .post, url: upload, body: body)).validated()
    // S3 sends its 200 before it has joined the parts.
    guard !completed.text.contains("<Error>") else { throw DirectError(.unexpectedStatus, completed.text) }
    return parts.count
}

let (arguments, environment) = (CommandLine.arguments, ProcessInfo.processInfo.environment)
guard arguments.count == 7, let keyID = environment["AWS_ACCESS_KEY_ID"],
    let secret = environment["AWS_SECRET_ACCESS_KEY"]
else {
    print(
        "Usage: s3-copy FILE BUCKET-URL KEY COPY ADDRESS CA-FILE, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY set")
    exit(2)
}

do {
    var configuration = DirectClient.Configuration()
    configuration.options.addresses = [try IPAddress(arguments[5])]
    configuration.trust.defaultPolicy.anchors = try TrustAnchors(file: arguments[6])
    configuration.options.retries = RetryPolicy(maxRetries: 2)
    configuration.attemptInterceptors = [
        SignatureV4(keyID: keyID, secret: secret, region: environment["AWS_REGION"] ?? "us-east-1")
    ]
    let client = DirectClient(configuration: configuration)
    let object = try DirectURL(arguments[2]).appending(path: arguments[3])
    print("Uploaded \(try await upload(arguments[1], to: object, with: client)) parts")
    let response = try await client.download(DirectRequest(url: object), to: arguments[4])
    print("Downloaded with \(response.metrics.retryCount) retries")
} catch {
    print(error, (error as? DirectError)?.response?.text ?? "")
    exit(1)
}

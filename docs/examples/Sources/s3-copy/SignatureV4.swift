import CHMAC
import DirectHTTP
import Foundation

/// Signs each attempt with AWS Signature Version 4. The body of a PUT is signed chunk by chunk while it is sent, so a
/// file is read only once.
struct SignatureV4: Interceptor {
    private static let chunkSize = 64 << 10

    let keyID: String
    let secret: String
    let region: String

    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        var request = request
        let time = Date.now.formatted(.iso8601.dateSeparator(.omitted).timeSeparator(.omitted))
        let scope = [String(time.prefix(8)), region, "s3", "aws4_request"]
        let key = try scope.reduce(Array("AWS4\(secret)".utf8)) { try hmac($1, key: $0) }
        @Sendable func sign(_ kind: String, _ lines: String...) throws -> String {
            try hmac(([kind, time, scope.joined(separator: "/")] + lines).joined(separator: "\n"), key: key).hex
        }

        let streamedLength = request.method == .put ? request.body?.length : nil
        let payload =
            if streamedLength == nil { try await sha256(request.body?.collect(upTo: 1 << 20) ?? []) } else {
                "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
            }
        request.headerFields["X-Amz-Date"] = time
        request.headerFields["X-Amz-Content-SHA256"] = payload
        request.headerFields["X-Amz-Decoded-Content-Length"] = streamedLength.map(String.init)

        let names = request.headerFields.map { $0.name.lowercased() }.filter { $0 == "host" || $0.hasPrefix("x-amz-") }
            .sorted()
        // The URL's path and query are already percent-encoded as S3 wants them, since `appending` built them.
        let query = (request.url.query ?? "").split(separator: "&").sorted().joined(separator: "&")
        let headers = names.map { "\($0):\(request.headerFields[$0] ?? "")\n" }.joined()
        let canonical = [
            request.method.rawValue, request.url.path, query, headers, names.joined(separator: ";"), payload,
        ]
        let seed = try sign("AWS4-HMAC-SHA256", sha256(Array(canonical.joined(separator: "\n").utf8)))
        request.headerFields["Authorization"] =
            "AWS4-HMAC-SHA256 Credential=\(([keyID] + scope).joined(separator: "/")), "
            + "SignedHeaders=\(names.joined(separator: ";")), Signature=\(seed)"

        guard let streamedLength else { return try await next(request) }
        request.headerFields["Content-Encoding"] = "aws-chunked"
        request.body = request.body?.wrapped(length: Self.framedLength(of: streamedLength)) { original, writer in
            var (signature, pending) = (seed, [UInt8]())
            func frame(_ count: Int) throws -> [UInt8] {
                let chunk = Array(pending.prefix(count))
                pending.removeFirst(count)
                signature = try sign("AWS4-HMAC-SHA256-PAYLOAD", signature, sha256([]), sha256(chunk))
                return Array("\(String(count, radix: 16));chunk-signature=\(signature)\r\n".utf8) + chunk + [13, 10]
            }
            try await original.forEachChunk { bytes in
                pending += bytes
                while pending.count >= Self.chunkSize { try await writer.write(frame(Self.chunkSize)) }
            }
            if !pending.isEmpty { try await writer.write(frame(pending.count)) }
            try await writer.write(frame(0))
        }
        return try await next(request)
    }

    private static func framedLength(of length: Int) -> Int {
        func framed(_ count: Int) -> Int { String(count, radix: 16).count + ";chunk-signature=".count + 64 + count + 4 }
        let (whole, rest) = length.quotientAndRemainder(dividingBy: chunkSize)
        return whole * framed(chunkSize) + (rest > 0 ? framed(rest) : 0) + framed(0)
    }
}

private func hmac(_ text: String, key: [UInt8]) throws -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    guard HMAC(EVP_sha256(), key, Int32(key.count), text, text.utf8.count, &digest, nil) != nil else {
        throw DirectError(.invalidConfiguration, "OpenSSL has no HMAC with SHA-256")
    }
    return digest
}

private func sha256(_ bytes: [UInt8]) throws -> String {
    var digest = [UInt8](repeating: 0, count: 32)
    guard EVP_Digest(bytes, bytes.count, &digest, nil, EVP_sha256(), nil) == 1 else {
        throw DirectError(.invalidConfiguration, "OpenSSL has no SHA-256")
    }
    return digest.hex
}

extension [UInt8] {
    fileprivate var hex: String { map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined() }
}

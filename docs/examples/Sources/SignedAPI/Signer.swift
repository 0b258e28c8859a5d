import CHMAC
import DirectHTTP
import FoundationEssentials

/// Signs each attempt as it leaves, so that a retry or a redirect has a time and a signature of its own.
struct Signer: Interceptor {
    let key: String
    let now: @Sendable () -> Date

    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        var request = request
        request.headerFields["X-Time"] = String(Int(now().timeIntervalSince1970))
        let signed = ["Host", "Content-Type", "X-Time"].map { request.headerFields[$0] ?? "" }
        let head = [request.method.rawValue, request.url.path, request.url.query ?? ""] + signed
        let body = try await request.body?.collect(upTo: 1 << 20) ?? []
        request.headerFields["X-Signature"] = try signature(of: Array(head.joined(separator: "\n").utf8) + [10] + body)
        return try await next(request)
    }

    private func signature(of message: [UInt8]) throws -> String {
        var digest = [UInt8](repeating: 0, count: 32)
        guard HMAC(EVP_sha256(), key, Int32(key.utf8.count), message, message.count, &digest, nil) != nil else {
            throw DirectError(.invalidConfiguration, "OpenSSL has no HMAC with SHA-256")
        }
        return Data(digest).base64EncodedString()
    }
}

/// A response's status. Two are equal when their codes are, and an integer literal makes one.
public struct ResponseStatus: Sendable, Hashable, ExpressibleByIntegerLiteral, CustomStringConvertible {
    /// The usual phrases need no string, which every copy of a head would have to count.
    private enum Phrase {
        case none, ok
        indirect case other(String)
    }

    /// The three-digit code.
    public let code: Int
    private let phrase: Phrase

    /// The text after the code in the status line. It is empty on HTTP/2 and HTTP/3.
    public var reasonPhrase: String {
        switch phrase {
        case .none: ""
        case .ok: "OK"
        case .other(let text): text
        }
    }

    /// Makes a status.
    public init(code: Int, reasonPhrase: String = "") {
        self.code = code
        phrase = reasonPhrase.isEmpty ? .none : reasonPhrase == "OK" ? .ok : .other(reasonPhrase)
    }

    /// A status without a reason phrase.
    public init(integerLiteral code: Int) { self.init(code: code) }

    /// 408, 429, 500, 502, 503 and 504: the statuses after which a later try may succeed.
    public static let transientCodes: Set<Int> = [408, 429, 500, 502, 503, 504]

    /// Whether the code is from 200 to 299.
    public var isSuccessful: Bool { (200..<300).contains(code) }

    /// Such as `404 Not Found`, with control characters escaped.
    public var description: String { reasonPhrase.isEmpty ? "\(code)" : "\(code) \(reasonPhrase.printable)" }

    /// Compares the codes alone.
    public static func == (left: ResponseStatus, right: ResponseStatus) -> Bool { left.code == right.code }

    /// Hashes the parts that `==` compares.
    public func hash(into hasher: inout Hasher) { hasher.combine(code) }
}

/// The common statuses, by their names in RFC 9110.
extension ResponseStatus {
    /// 200 OK
    public static let ok: ResponseStatus = 200
    /// 201 Created
    public static let created: ResponseStatus = 201
    /// 202 Accepted
    public static let accepted: ResponseStatus = 202
    /// 204 No Content
    public static let noContent: ResponseStatus = 204
    /// 206 Partial Content
    public static let partialContent: ResponseStatus = 206
    /// 301 Moved Permanently
    public static let movedPermanently: ResponseStatus = 301
    /// 302 Found
    public static let found: ResponseStatus = 302
    /// 303 See Other
    public static let seeOther: ResponseStatus = 303
    /// 304 Not Modified
    public static let notModified: ResponseStatus = 304
    /// 307 Temporary Redirect
    public static let temporaryRedirect: ResponseStatus = 307
    /// 308 Permanent Redirect
    public static let permanentRedirect: ResponseStatus = 308
    /// 400 Bad Request
    public static let badRequest: ResponseStatus = 400
    /// 401 Unauthorized
    public static let unauthorized: ResponseStatus = 401
    /// 403 Forbidden
    public static let forbidden: ResponseStatus = 403
    /// 404 Not Found
    public static let notFound: ResponseStatus = 404
    /// 405 Method Not Allowed
    public static let methodNotAllowed: ResponseStatus = 405
    /// 408 Request Timeout
    public static let requestTimeout: ResponseStatus = 408
    /// 409 Conflict
    public static let conflict: ResponseStatus = 409
    /// 410 Gone
    public static let gone: ResponseStatus = 410
    /// 412 Precondition Failed
    public static let preconditionFailed: ResponseStatus = 412
    /// 413 Content Too Large
    public static let contentTooLarge: ResponseStatus = 413
    /// 415 Unsupported Media Type
    public static let unsupportedMediaType: ResponseStatus = 415
    /// 416 Range Not Satisfiable
    public static let rangeNotSatisfiable: ResponseStatus = 416
    /// 422 Unprocessable Content
    public static let unprocessableContent: ResponseStatus = 422
    /// 429 Too Many Requests
    public static let tooManyRequests: ResponseStatus = 429
    /// 500 Internal Server Error
    public static let internalServerError: ResponseStatus = 500
    /// 501 Not Implemented
    public static let notImplemented: ResponseStatus = 501
    /// 502 Bad Gateway
    public static let badGateway: ResponseStatus = 502
    /// 503 Service Unavailable
    public static let serviceUnavailable: ResponseStatus = 503
    /// 504 Gateway Timeout
    public static let gatewayTimeout: ResponseStatus = 504
}

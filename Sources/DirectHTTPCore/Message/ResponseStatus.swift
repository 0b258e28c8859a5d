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

    /// What the server wrote after the code. HTTP/2 has none.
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

    /// Whether the code is from 200 to 299.
    public var isSuccessful: Bool { (200..<300).contains(code) }

    /// Such as `404 Not Found`, with control characters escaped.
    public var description: String { reasonPhrase.isEmpty ? "\(code)" : "\(code) \(reasonPhrase.printable)" }

    /// Compares the codes alone.
    public static func == (left: ResponseStatus, right: ResponseStatus) -> Bool { left.code == right.code }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(code) }
}

/// The common statuses, by their names in RFC 9110.
extension ResponseStatus {
    /// 200
    public static let ok: ResponseStatus = 200
    /// 201
    public static let created: ResponseStatus = 201
    /// 202
    public static let accepted: ResponseStatus = 202
    /// 204
    public static let noContent: ResponseStatus = 204
    /// 206
    public static let partialContent: ResponseStatus = 206
    /// 301
    public static let movedPermanently: ResponseStatus = 301
    /// 302
    public static let found: ResponseStatus = 302
    /// 303
    public static let seeOther: ResponseStatus = 303
    /// 304
    public static let notModified: ResponseStatus = 304
    /// 307
    public static let temporaryRedirect: ResponseStatus = 307
    /// 308
    public static let permanentRedirect: ResponseStatus = 308
    /// 400
    public static let badRequest: ResponseStatus = 400
    /// 401
    public static let unauthorized: ResponseStatus = 401
    /// 403
    public static let forbidden: ResponseStatus = 403
    /// 404
    public static let notFound: ResponseStatus = 404
    /// 405
    public static let methodNotAllowed: ResponseStatus = 405
    /// 408
    public static let requestTimeout: ResponseStatus = 408
    /// 409
    public static let conflict: ResponseStatus = 409
    /// 410
    public static let gone: ResponseStatus = 410
    /// 412
    public static let preconditionFailed: ResponseStatus = 412
    /// 413
    public static let contentTooLarge: ResponseStatus = 413
    /// 415
    public static let unsupportedMediaType: ResponseStatus = 415
    /// 416
    public static let rangeNotSatisfiable: ResponseStatus = 416
    /// 422
    public static let unprocessableContent: ResponseStatus = 422
    /// 429
    public static let tooManyRequests: ResponseStatus = 429
    /// 500
    public static let internalServerError: ResponseStatus = 500
    /// 501
    public static let notImplemented: ResponseStatus = 501
    /// 502
    public static let badGateway: ResponseStatus = 502
    /// 503
    public static let serviceUnavailable: ResponseStatus = 503
    /// 504
    public static let gatewayTimeout: ResponseStatus = 504
}

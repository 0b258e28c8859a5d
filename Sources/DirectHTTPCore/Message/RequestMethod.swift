/// A request method. Letter case matters, and a method that is not a token is refused when it is sent.
public struct RequestMethod: Sendable, Hashable, RawRepresentable, CustomStringConvertible {
    private enum Kind {
        case get, head, post, put, patch, delete, options, trace
    }

    private static let kinds: [String: Kind] = [
        "GET": .get, "HEAD": .head, "POST": .post, "PUT": .put, "PATCH": .patch, "DELETE": .delete, "OPTIONS": .options,
        "TRACE": .trace,
    ]

    /// The method as it is sent.
    public let rawValue: String
    /// Spares every request a dozen comparisons of strings.
    private let kind: Kind?

    /// Any method, such as `PROPFIND`.
    public init(rawValue: String) { self.init(rawValue, Self.kinds[rawValue]) }

    private init(_ rawValue: String, _ kind: Kind?) {
        self.rawValue = rawValue
        self.kind = kind
    }

    /// `GET`
    public static let get = RequestMethod("GET", .get)
    /// `HEAD`
    public static let head = RequestMethod("HEAD", .head)
    /// `POST`
    public static let post = RequestMethod("POST", .post)
    /// `PUT`
    public static let put = RequestMethod("PUT", .put)
    /// `PATCH`
    public static let patch = RequestMethod("PATCH", .patch)
    /// `DELETE`
    public static let delete = RequestMethod("DELETE", .delete)
    /// `OPTIONS`
    public static let options = RequestMethod("OPTIONS", .options)

    /// The method as it is sent.
    public var description: String { rawValue }

    /// Letter case matters.
    public static func == (left: RequestMethod, right: RequestMethod) -> Bool {
        left.kind == right.kind && (left.kind != nil || left.rawValue == right.rawValue)
    }

    /// RFC 9110, section 9.2.1.
    package var isSafe: Bool { kind == .get || kind == .head || kind == .options || kind == .trace }

    /// RFC 9110, section 9.2.2.
    package var isIdempotent: Bool { isSafe || kind == .put || kind == .delete }

    /// Servers answer 411 to these when they carry no length.
    var expectsContent: Bool { kind == .post || kind == .put || kind == .patch }

    func check() throws(DirectError) {
        guard kind == nil else { return }
        guard !rawValue.isEmpty, rawValue.utf8.allSatisfy(\.isToken) else {
            throw DirectError(.invalidRequest, "\(rawValue.quoted) is not a valid method")
        }
        guard rawValue != "CONNECT" else {
            throw DirectError(.invalidRequest, "CONNECT opens a tunnel and cannot be sent as a request")
        }
    }
}

/// A request method. Letter case matters, and a method that is not a token is refused when it is sent.
public struct RequestMethod: Sendable, Hashable, RawRepresentable, CustomStringConvertible {
    /// The usual methods need no string, which spares every request a dozen comparisons of strings.
    private enum Kind: Hashable {
        case get, head, post, put, patch, delete, options, trace
        indirect case other(String)
    }

    private let kind: Kind

    /// The method as it is sent.
    public var rawValue: String {
        switch kind {
        case .get: "GET"
        case .head: "HEAD"
        case .post: "POST"
        case .put: "PUT"
        case .patch: "PATCH"
        case .delete: "DELETE"
        case .options: "OPTIONS"
        case .trace: "TRACE"
        case .other(let name): name
        }
    }

    /// Any method, such as `PROPFIND`.
    public init(rawValue: String) {
        let usual = [Kind.get, .head, .post, .put, .patch, .delete, .options, .trace].lazy.map(Self.init)
        self = usual.first { $0.rawValue == rawValue } ?? Self(.other(rawValue))
    }

    private init(_ kind: Kind) { self.kind = kind }

    /// `GET`
    public static let get = RequestMethod(.get)
    /// `HEAD`
    public static let head = RequestMethod(.head)
    /// `POST`
    public static let post = RequestMethod(.post)
    /// `PUT`
    public static let put = RequestMethod(.put)
    /// `PATCH`
    public static let patch = RequestMethod(.patch)
    /// `DELETE`
    public static let delete = RequestMethod(.delete)
    /// `OPTIONS`
    public static let options = RequestMethod(.options)

    /// The method as it is sent.
    public var description: String { rawValue }

    /// Two methods are equal if they are spelled the same, in the same letter case.
    public static func == (left: RequestMethod, right: RequestMethod) -> Bool { left.kind == right.kind }

    /// RFC 9110, section 9.2.1.
    package var isSafe: Bool {
        switch kind {
        case .get, .head, .options, .trace: true
        case .post, .put, .patch, .delete, .other: false
        }
    }

    /// RFC 9110, section 9.2.2.
    package var isIdempotent: Bool {
        switch kind {
        case .get, .head, .options, .trace, .put, .delete: true
        case .post, .patch, .other: false
        }
    }

    package var isHead: Bool { if case .head = kind { true } else { false } }

    /// Servers answer 411 to these when they carry no length.
    var expectsContent: Bool {
        switch kind {
        case .post, .put, .patch: true
        case .get, .head, .delete, .options, .trace, .other: false
        }
    }

    func check() throws(DirectError) {
        guard case .other = kind else { return }
        guard !rawValue.isEmpty, rawValue.utf8.allSatisfy(\.isToken) else {
            throw DirectError(.invalidRequest, "\(rawValue.quoted) is not a valid method")
        }
        guard rawValue != "CONNECT" else {
            throw DirectError(.invalidRequest, "CONNECT opens a tunnel and cannot be sent as a request")
        }
    }
}

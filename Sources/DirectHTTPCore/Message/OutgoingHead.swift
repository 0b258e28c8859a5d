/// A request head that has been checked: neither protocol's writer can turn it into anything but one request.
package struct OutgoingHead: Sendable {
    package enum Content: Sendable, Equatable {
        case none
        case length(Int)
        case unknownLength
    }

    package let method: RequestMethod
    package let url: DirectURL
    /// The caller's headers, less `Host` and the framing, which the writers make themselves.
    package private(set) var headers: HeaderFields
    /// The client's own headers, less those that the caller set. Kept apart so that no request pays for a merge.
    package private(set) var defaultHeaders: HeaderFields
    package private(set) var content: Content
    package private(set) var expectsContinue = false
    package private(set) var closesConnection = false
    /// Whether the target is the whole URL, as a forwarding proxy needs it.
    package private(set) var hasAbsoluteTarget = false
    private var hostOverride: String?

    package var authority: String { hostOverride ?? url.storage.authority }

    /// Every header that either protocol sends, with the authority as `Host`.
    package var allHeaders: HeaderFields {
        var all: HeaderFields = ["Host": authority]
        for header in Array(defaultHeaders) + headers { all.append(header.name, bytes: header.bytes) }
        if case .length(let length) = content { all.append("Content-Length", String(length)) }
        return all
    }

    package init(
        method: RequestMethod, url: DirectURL, headers: HeaderFields, defaultHeaders: HeaderFields = [:],
        content: Content
    ) throws(DirectError) {
        self.method = method
        self.url = url
        self.headers = headers
        self.defaultHeaders = defaultHeaders
        self.content = content == .none && method.expectsContent ? .length(0) : content
        if method != .get { try Self.check(method) }
        if case .length(..<0) = content { throw DirectError(.invalidRequest, "the body's length is negative") }
        if !headers.isEmpty { try adoptHeaders() }
    }

    /// `proxyHeaders` have been checked too.
    package mutating func address(toProxyWith proxyHeaders: HeaderFields) {
        hasAbsoluteTarget = true
        for header in proxyHeaders { headers.append(header.name, bytes: header.bytes) }
    }

    private static func check(_ method: RequestMethod) throws(DirectError) {
        guard !method.rawValue.isEmpty, method.rawValue.utf8.allSatisfy(\.isToken) else {
            throw DirectError(.invalidRequest, "\(method.rawValue.quoted) is not a valid method")
        }
        guard method.rawValue != "CONNECT" else {
            throw DirectError(.invalidRequest, "CONNECT opens a tunnel and cannot be sent as a request")
        }
    }

    private mutating func adoptHeaders() throws(DirectError) {
        try headers.checkForSending()
        for entry in defaultHeaders.entries {
            let name = String(decoding: defaultHeaders.storage[entry.name], as: UTF8.self)
            guard headers.contains(name) else { continue }
            let callers = headers
            defaultHeaders.removeAll { callers.contains(String(decoding: $0, as: UTF8.self)) }
            break
        }
        if headers.contains("host") { try adoptHost() }
        if headers.contains("content-length") || headers.contains("transfer-encoding") { try adoptFraming() }
        closesConnection = headers.tokens("connection").contains("close")
        expectsContinue = content != .none && content != .length(0) && headers.tokens("expect").contains("100-continue")
    }

    private mutating func adoptHost() throws(DirectError) {
        let hosts = headers.rawValues("host")
        guard hosts.count == 1, !hosts[0].isEmpty,
            hosts[0].allSatisfy({ $0.isLetter || $0.isDigit || $0.isOne(of: "-._~!$&'()*+,;=%:[]") })
        else { throw DirectError(.invalidRequest, "the Host field must be one host with an optional port") }
        hostOverride = String(decoding: hosts[0], as: UTF8.self)
        headers["host"] = nil
    }

    private mutating func adoptFraming() throws(DirectError) {
        if headers.contains("transfer-encoding") {
            guard headers.tokens("transfer-encoding") == ["chunked"], !headers.contains("content-length") else {
                throw DirectError(.invalidRequest, "Transfer-Encoding can only be chunked, without a Content-Length")
            }
            if content != .none { content = .unknownLength }
        } else {
            let values = headers.rawValues("content-length")
            guard values.count == 1, let length = values[0].decimalValue,
                content == .unknownLength || content == .length(length) || (content == .none && length == 0)
            else { throw DirectError(.invalidRequest, "the Content-Length field does not match the body") }
            content = .length(length)
        }
        headers.removeAll { $0.equalsIgnoringCase("content-length") || $0.equalsIgnoringCase("transfer-encoding") }
    }
}

extension HeaderFields {
    /// Values stay out of the errors, since they may be secrets.
    package func checkForSending() throws(DirectError) {
        for entry in entries {
            let name = storage[entry.name]
            guard !name.isEmpty, name.allSatisfy(\.isToken) else {
                throw DirectError(.invalidRequest, "\(Redactor.name(name).quoted) is not a valid header name")
            }
            guard !storage[entry.value].contains(where: { $0.isControl && $0 != .tab }) else {
                throw DirectError(
                    .invalidRequest,
                    "the value of \(String(peerBytes: name).quoted) holds a line break or a control character")
            }
        }
    }
}

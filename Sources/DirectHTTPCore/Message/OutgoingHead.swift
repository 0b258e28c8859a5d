import DirectHTTPFoundation

/// A request head that has been checked: neither protocol's writer can turn it into anything but one request.
///
/// A class, since an attempt, its exchanges and its events all hold it.
@usableFromInline package final class OutgoingHead: Sendable {
    package enum Content: Sendable, Equatable {
        case none
        case length(Int)
        case unknownLength
    }

    package let method: RequestMethod
    package let url: DirectURL
    /// The caller's headers. The writers make `Host` and the framing themselves.
    @usableFromInline package let headers: HeaderFields
    /// The client's own headers, all of known names. Kept apart so that no request pays for a merge.
    @usableFromInline let defaultHeaders: HeaderFields
    package let content: Content
    package let expectsContinue: Bool
    package let closesConnection: Bool
    /// Whether the target is the whole URL, as a forwarding proxy needs it.
    package let hasAbsoluteTarget: Bool
    /// Sent in place of the URL's path and query.
    private let ownTarget: String?
    /// Set for a WebSocket handshake. Only HTTP/1.1 sends it.
    package let webSocketKey: String?

    package var isWebSocket: Bool { webSocketKey != nil }

    package init(
        method: RequestMethod, url: DirectURL, headers: consuming HeaderFields,
        defaultHeaders: HeaderFields = HeaderFields(), content: Content, target: String? = nil,
        isWebSocket: Bool = false
    ) throws(DirectError) {
        var headers = consume headers
        try method.check()
        if case .length(..<0) = content { throw DirectError(.invalidRequest, "the body's length is negative") }
        try headers.checkForSending()
        try headers.settleHost(for: url)
        let content = try headers.framing(of: content == .none && method.expectsContent ? .length(0) : content)
        if let target { try Self.check(target: target) }
        webSocketKey = isWebSocket ? try Self.beginWebSocket(method, &headers, content) : nil
        closesConnection = headers.contains(known: .connection) && headers.tokens("connection").contains("close")
        expectsContinue =
            headers.contains(known: .expect) && content != .none && content != .length(0)
            && headers.tokens("expect").contains("100-continue")
        self.method = method
        self.url = url
        self.headers = headers
        self.defaultHeaders = defaultHeaders
        self.content = content
        ownTarget = target
        hasAbsoluteTarget = false
    }

    private init(_ head: OutgoingHead, adding more: HeaderFields, hasAbsoluteTarget: Bool) {
        headers = more.reduce(into: head.headers) { $0.append($1.name, bytes: $1.bytes) }
        self.hasAbsoluteTarget = hasAbsoluteTarget
        (method, url, defaultHeaders, content) = (head.method, head.url, head.defaultHeaders, head.content)
        (expectsContinue, closesConnection) = (head.expectsContinue, head.closesConnection)
        (ownTarget, webSocketKey) = (head.ownTarget, head.webSocketKey)
    }

    /// For headers that have been checked too.
    package func appending(_ more: HeaderFields) -> OutgoingHead {
        OutgoingHead(self, adding: more, hasAbsoluteTarget: hasAbsoluteTarget)
    }

    package func addressed(toProxyWith proxyHeaders: HeaderFields) -> OutgoingHead {
        OutgoingHead(self, adding: proxyHeaders, hasAbsoluteTarget: ownTarget == nil)
    }

    /// Every header that either protocol sends, with the authority as `Host`.
    package var allHeaders: HeaderFields {
        var all = HeaderTable()
        "Host".withBytes { name in withAuthority { all.append(name: name, value: $0) } }
        forEachHeader { _, name, value in all.append(name: name, value: value) }
        var headers = HeaderFields(all)
        if case .length(let length) = content { headers.append("Content-Length", String(length)) }
        if content == .unknownLength { headers["Transfer-Encoding"] = self.headers["transfer-encoding"] }
        return headers
    }

    package func withTarget(_ body: (UnsafeRawBufferPointer) -> Void) {
        if let ownTarget { ownTarget.withBytes(body) } else { url.withTarget(body) }
    }

    /// Lends the value of `Host` and `:authority`.
    package func withAuthority(_ body: (UnsafeRawBufferPointer) -> Void) {
        guard headers.contains(known: .host) else { return url.withAuthority(body) }
        headers.table.forEachEntry { kind, _, value in if kind == .host { body(value) } }
    }

    /// All but `Host` and the framing.
    @inlinable @inline(__always) package func forEachHeader(
        _ body: (KnownHeader, _ name: UnsafeRawBufferPointer, _ value: UnsafeRawBufferPointer) -> Void
    ) {
        defaultHeaders.table.forEachEntry { kind, name, value in
            if !headers.contains(known: kind) { body(kind, name, value) }
        }
        headers.table.forEachEntry { kind, name, value in
            if kind != .host, kind != .contentLength, kind != .transferEncoding { body(kind, name, value) }
        }
    }

    /// Returns the key.
    private static func beginWebSocket(_ method: RequestMethod, _ headers: inout HeaderFields, _ content: Content)
        throws(DirectError) -> String
    {
        guard method == .get, content == .none else {
            throw DirectError(.invalidRequest, "a WebSocket handshake is a GET without a body")
        }
        // Browsers' copied requests have them, but each protocol's writer makes its own.
        for name in ["connection", "upgrade", "sec-websocket-key"] { headers[name] = nil }
        return withUnsafeBytes(of: UInt128.random(in: 0 ... .max)) { Data($0).base64EncodedString() }
    }

    private static func check(target: String) throws(DirectError) {
        guard target.isEmpty || target.utf8.contains(where: { $0.isControl || $0 == .space }) else { return }
        throw DirectError(.invalidRequest, "a request's target cannot be empty, or hold a space or a control character")
    }
}

extension HeaderFields {
    fileprivate mutating func settleHost(for url: DirectURL) throws(DirectError) {
        if contains(known: .host) {
            let hosts = rawValues("host")
            guard hosts.count == 1, !hosts[0].isEmpty,
                hosts[0].allSatisfy({ $0.isLetter || $0.isDigit || $0.isOne(of: "-._~!$&'()*+,;=%:[]") })
            else { throw DirectError(.invalidRequest, "the Host header must be one host with an optional port") }
        } else if url.with(url.offsets.host..<url.offsets.port, { "[" ~= $0[0] }), let address = url.parsedHost.address,
            address.zone != 0
        {
            // A zone means nothing to another machine.
            self["Host"] = url.authority.replacing(address.hostText, with: address.withoutZone.hostText)
        }
    }

    /// The caller's own framing headers hold, if they fit the body.
    fileprivate func framing(of content: OutgoingHead.Content) throws(DirectError) -> OutgoingHead.Content {
        if contains(known: .transferEncoding) {
            guard tokens("transfer-encoding") == ["chunked"], !contains(known: .contentLength) else {
                throw DirectError(.invalidRequest, "Transfer-Encoding can only be chunked, without a Content-Length")
            }
            return content == .none ? .none : .unknownLength
        }
        guard contains(known: .contentLength) else { return content }
        let values = rawValues("content-length")
        guard values.count == 1, let length = values[0].decimalValue,
            content == .unknownLength || content == .length(length) || (content == .none && length == 0)
        else { throw DirectError(.invalidRequest, "the Content-Length header does not match the body") }
        return .length(length)
    }

    /// Values stay out of the errors, since they may be secrets.
    package func checkForSending() throws(DirectError) {
        guard !table.isChecked else { return }
        guard !table.hasOverflowed else { throw DirectError(.invalidRequest, "the headers are larger than 1 GiB") }
        try table.forEachEntry { _, name, value throws(DirectError) in
            guard HeaderTable.isValid(name: name) else {
                throw DirectError(.invalidRequest, "\(Redactor.name(name).quoted) is not a valid header name")
            }
            guard HeaderTable.isValid(value: value) else {
                throw DirectError(
                    .invalidRequest,
                    "the value of \(Redactor.name(name).quoted) holds a line break or a control character")
            }
        }
    }

    /// RFC 9110, section 6.5.1: what frames or routes a message cannot follow its body.
    package func checkForSendingAsTrailers() throws(DirectError) {
        try checkForSending()
        let forbidden: [KnownHeader] = [.host, .contentLength, .transferEncoding, .connection, .te, .hopByHop]
        guard !forbidden.contains(where: contains(known:)) else {
            throw DirectError(.invalidRequest, "Host, and headers about framing or the connection, cannot be trailers")
        }
    }
}

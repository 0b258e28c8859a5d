import FoundationEssentials

/// A request head that has been checked: neither protocol's writer can turn it into anything but one request.
@usableFromInline package struct OutgoingHead: Sendable {
    package enum Content: Sendable, Equatable {
        case none
        case length(Int)
        case unknownLength
    }

    package let method: RequestMethod
    package let url: DirectURL
    /// The caller's. The writers make `Host` and the framing themselves.
    @usableFromInline package private(set) var headers: HeaderFields
    /// The client's own, all of known names. Kept apart so that no request pays for a merge.
    @usableFromInline let defaultHeaders: HeaderFields
    package private(set) var content: Content
    package private(set) var expectsContinue = false
    package private(set) var closesConnection = false
    /// Whether the target is the whole URL, as a forwarding proxy needs it.
    package private(set) var hasAbsoluteTarget = false
    private var ownTarget: String?
    /// Set for a WebSocket handshake. Only HTTP/1.1 sends it.
    package private(set) var webSocketKey: String?

    package var isWebSocket: Bool { webSocketKey != nil }

    package init(
        method: RequestMethod, url: DirectURL, headers: HeaderFields, defaultHeaders: HeaderFields = HeaderFields(),
        content: Content
    ) throws(DirectError) {
        self.method = method
        self.url = url
        self.headers = headers
        self.defaultHeaders = defaultHeaders
        self.content = content == .none && method.expectsContent ? .length(0) : content
        try method.check()
        if case .length(..<0) = content { throw DirectError(.invalidRequest, "the body's length is negative") }
        try headers.checkForSending()
        if headers.contains(known: .host) {
            try checkHost()
        } else if url.with(url.offsets.host..<url.offsets.port, { "[" ~= $0[0] }), let address = url.parsedHost.address,
            address.zone != 0
        {
            // A zone means nothing to another machine.
            self.headers["Host"] = url.authority.replacing(address.hostText, with: address.withoutZone.hostText)
        }
        if headers.contains(known: .contentLength) || headers.contains(known: .transferEncoding) { try adoptFraming() }
        closesConnection = headers.contains(known: .connection) && headers.tokens("connection").contains("close")
        expectsContinue =
            headers.contains(known: .expect) && self.content != .none && self.content != .length(0)
            && headers.tokens("expect").contains("100-continue")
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

    package mutating func makeWebSocketHandshake() throws(DirectError) {
        guard method == .get, content == .none else {
            throw DirectError(.invalidRequest, "a WebSocket handshake is a GET without a body")
        }
        // Browsers' copied requests have them, and each writer has its own way to say them.
        for name in ["connection", "upgrade", "sec-websocket-key"] { headers[name] = nil }
        closesConnection = false
        webSocketKey = withUnsafeBytes(of: UInt128.random(in: 0 ... .max)) { Data($0).base64EncodedString() }
    }

    package mutating func replaceTarget(with target: String) throws(DirectError) {
        guard !target.isEmpty, !target.utf8.contains(where: { $0.isControl || $0 == .space }) else {
            throw DirectError(
                .invalidRequest, "a request's target cannot be empty, or hold a space or a control character")
        }
        ownTarget = target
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

    /// For headers that have been checked too.
    package mutating func append(_ more: HeaderFields) {
        for header in more { headers.append(header.name, bytes: header.bytes) }
    }

    package mutating func address(toProxyWith proxyHeaders: HeaderFields) {
        hasAbsoluteTarget = ownTarget == nil
        append(proxyHeaders)
    }

    private func checkHost() throws(DirectError) {
        let hosts = headers.rawValues("host")
        guard hosts.count == 1, !hosts[0].isEmpty,
            hosts[0].allSatisfy({ $0.isLetter || $0.isDigit || $0.isOne(of: "-._~!$&'()*+,;=%:[]") })
        else { throw DirectError(.invalidRequest, "the Host header must be one host with an optional port") }
    }

    private mutating func adoptFraming() throws(DirectError) {
        if headers.contains(known: .transferEncoding) {
            guard headers.tokens("transfer-encoding") == ["chunked"], !headers.contains(known: .contentLength) else {
                throw DirectError(.invalidRequest, "Transfer-Encoding can only be chunked, without a Content-Length")
            }
            if content != .none { content = .unknownLength }
        } else {
            let values = headers.rawValues("content-length")
            guard values.count == 1, let length = values[0].decimalValue,
                content == .unknownLength || content == .length(length) || (content == .none && length == 0)
            else { throw DirectError(.invalidRequest, "the Content-Length header does not match the body") }
            content = .length(length)
        }
    }
}

extension HeaderFields {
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

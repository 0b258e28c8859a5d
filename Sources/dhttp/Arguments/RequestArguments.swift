import DirectHTTP

struct RequestArguments: Sendable {
    var method: RequestMethod?
    var isHead = false
    var userAgent = "dhttp/\(DirectClient.version)"
    var headers: [HeaderArgument] = []
    /// The pieces of the data flags, with their separators.
    var data: [DirectRequest.Body] = []
    var usesDigest = false
    /// From `-u`, which wins over the URL.
    var hasLogin = false
    var isJSON = false
    var uploads: [String] = []
    var form: [FormArgument] = []
    var cookies: [String] = []
    var range: String?
    var followsRedirects = false
    var maxRedirects = 50
    var allowsDowngrade = false
    var trustsEveryOrigin = false
    var isCompressed = false
    var warnings: [String] = []

    /// The request for the URL at `position`, which the `-T` at the same position belongs to.
    func makeRequest(for url: DirectURL, position: Int) throws -> DirectRequest {
        var request = DirectRequest(method: isHead ? .head : .get, url: url)
        if usesDigest, url.hasCredentials { moveCredentialsToDigest(in: &request) }
        if !userAgent.isEmpty { request.headerFields.append("User-Agent", bytes: userAgent.rawBytes) }
        request.headerFields["Accept"] = isJSON ? "application/json" : "*/*"
        if let range { request.headerFields.append("Range", bytes: "bytes=\(range)".rawBytes) }
        if !cookies.isEmpty { request.headerFields.append("Cookie", bytes: cookies.joined(separator: "; ").rawBytes) }
        if !data.isEmpty {
            request.method = .post
            request.body = data.count == 1 ? data[0] : .joined(data)
            request.headerFields["Content-Type"] = isJSON ? "application/json" : "application/x-www-form-urlencoded"
        } else if !form.isEmpty {
            request.method = .post
            request.body = .multipart(try form.map { try $0.makePart() })
        } else if position < uploads.count {
            try attach(uploads[position], to: &request)
        }
        request.method = method ?? request.method
        for header in headers { request.headerFields[header.name] = nil }
        for header in headers {
            if let value = header.value { request.headerFields.append(header.name, bytes: value) }
        }
        // The library offers codings unless the request has its own offer, so removing it means offering none.
        if isCompressed, headers.contains(where: { $0.value == nil && $0.name.lowercased() == "accept-encoding" }) {
            request.headerFields["Accept-Encoding"] = request.headerFields["Accept-Encoding"] ?? "identity"
        }
        return request
    }

    func check() throws(Failure) {
        guard [isHead, !data.isEmpty, !form.isEmpty, !uploads.isEmpty].count(where: \.self) <= 1 else {
            throw .usage("Only one of -I, -T, -F and the data flags can be given.")
        }
    }

    private func attach(_ path: String, to request: inout DirectRequest) throws {
        let isStandardInput = path == "-" || path == "."
        request.method = .put
        request.body = try .file(isStandardInput ? "/dev/stdin" : path)
        guard !isStandardInput, request.url.path.hasSuffix("/"),
            let name = path.rawBytes.split(separator: UInt8(ascii: "/")).last
        else { return }
        let escaped = name.map { PercentEncoding.path.encode([$0]) }.map { ["%": "%25", "\\": "%5C"][$0] ?? $0 }
        request.url = try DirectURL(
            "./" + escaped.joined() + (request.url.query.map { "?" + $0 } ?? ""), relativeTo: request.url)
    }

    /// Left in the URL, the password would be sent as Basic.
    private func moveCredentialsToDigest(in request: inout DirectRequest) {
        var parts = request.url.parts
        if !hasLogin {
            request.options.credentials = .digest(
                user: PercentEncoding.decode(parts.user.utf8), password: PercentEncoding.decode(parts.password.utf8))
        }
        parts.user = ""
        parts.password = ""
        request.url = DirectURL(parts)
    }

    /// As in curl, a body is never re-encoded.
    fileprivate mutating func warnOfByteOrderMark(at start: [UInt8], of path: String) {
        guard [[0xEF, 0xBB, 0xBF], [0xFF, 0xFE], [0xFE, 0xFF]].contains(where: { start.starts(with: $0) }) else {
            return
        }
        warnings.append("\"\(path)\" is sent with its byte-order mark. Save it as plain UTF-8.")
    }

    /// Pieces in memory are kept as one, which is cheaper to send.
    fileprivate mutating func addData(_ piece: DirectRequest.Body, separator: String = "&") {
        let isFirst = data.allSatisfy { $0.length == 0 }
        for piece in isFirst ? [piece] : [.text(separator), piece] {
            if case .bytes(let earlier)? = data.last?.source, case .bytes(let added) = piece.source {
                data[data.count - 1] = .bytes(earlier + added)
            } else {
                data.append(piece)
            }
        }
    }
}

extension Flag.Group {
    private static let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

    static let request = Self(
        title: "Request",
        flags: [
            Flag("request", "X", value: "METHOD", suggesting: methods, "Use this method") {
                $0.request.method = RequestMethod(rawValue: $1)
            },
            Flag("header", "H", value: "HEADER|@FILE", "Add or replace a header; \"Name:\" removes it") {
                if let path = $1.fileName {
                    $0.request.headers += try HeaderArgument.all(inFile: path)
                } else if !$1.isEmpty {
                    $0.request.headers.append(try HeaderArgument($1))
                }
            },
            Flag("user-agent", "A", value: "NAME", "Send this User-Agent") { $0.request.userAgent = $1 },
            Flag("data", "d", value: "DATA|@FILE", "POST form data; a file loses its line ends") { arguments, value in
                guard let path = value.fileName else { return arguments.request.addData(.bytes(value.rawBytes)) }
                var contents = try Input(path).bytes(limit: Input.bodyLimit)
                arguments.request.warnOfByteOrderMark(at: contents, of: path)
                contents.removeAll { $0 == .lineFeed || $0 == .carriageReturn }
                arguments.request.addData(.bytes(contents))
            },
            Flag("data-binary", value: "DATA|@FILE", "POST data as it is; a file is streamed") { arguments, value in
                arguments.request.addData(
                    try value.fileName.map { try Input($0).body().body } ?? .bytes(value.rawBytes))
            },
            Flag("data-raw", value: "DATA", "POST data in which @ means nothing") {
                $0.request.addData(.bytes($1.rawBytes))
            },
            Flag("json", value: "DATA|@FILE", "POST JSON, and accept it") { arguments, value in
                var body = DirectRequest.Body.bytes(value.rawBytes)
                if let path = value.fileName {
                    let file = try Input(path).body()
                    arguments.request.warnOfByteOrderMark(at: file.start, of: path)
                    body = file.body
                }
                arguments.request.addData(body, separator: "")
                arguments.request.isJSON = true
            },
            Flag("upload-file", "T", value: "FILE", "PUT a file, streamed; - is standard input") {
                $0.request.uploads.append($1)
            },
            Flag("head", "I", "Send HEAD and show the response's head") { $0.request.isHead = true },
            Flag("range", "r", value: "RANGE", "Ask for these bytes, such as 0-499") {
                $0.request.range = $1.contains("-") ? $1 : $1 + "-"
            },
            Flag("location", "L", "Follow redirects") { $0.request.followsRedirects = true },
            Flag("location-trusted", nil, "Follow redirects, and send credentials and all headers to any origin") {
                $0.request.followsRedirects = true
                $0.request.trustsEveryOrigin = true
            },
            Flag("max-redirs", value: "COUNT", "Follow at most this many (default 50; -1 is no limit)") {
                $0.request.maxRedirects = $1 == "-1" ? .max : try $1.count()
            },
            Flag("allow-downgrade", nil, "Follow a redirect from https to http") { $0.request.allowsDowngrade = true },
            Flag("compressed", nil, "Offer content codings and undo them") { $0.request.isCompressed = true },
        ])
}

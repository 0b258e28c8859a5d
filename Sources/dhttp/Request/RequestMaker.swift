import DirectHTTP

/// Makes the request for each URL of one part of the command line. What they share is read once.
struct RequestMaker: Sendable {
    let timeCondition: TimeCondition?
    private let arguments: Arguments
    private let headers: [HeaderArgument]
    private let data: DirectRequest.Body?
    private let form: DirectRequest.Body?
    private let query: [UInt8]
    private let logins: Logins

    init(_ arguments: Arguments) throws {
        let flags = arguments.request
        try flags.check()
        self.arguments = arguments
        headers = try flags.headers.flatMap { try $0.load() }
        data = flags.hasDataBody ? try DataArgument.body(of: flags.data) : nil
        form = flags.form.isEmpty ? nil : .multipart(try flags.form.map { try $0.makePart() })
        // As in curl, the data of -G takes the place of --url-query's.
        query = try DataArgument.query(
            of: flags.movesDataToQuery && !flags.data.isEmpty ? flags.data : arguments.url.query)
        logins = try Logins(arguments.login)
        timeCondition = flags.timeCondition.flatMap(TimeCondition.init)
        if flags.timeCondition != nil, timeCondition == nil {
            arguments.global.warn("--time-cond is neither a date in GMT nor a file, so there is no condition.")
        }
    }

    func request(for typed: TypedURL, upload: String? = nil) throws -> DirectRequest {
        let flags = arguments.request
        var typed = typed
        let upload = upload.map { $0 == "." ? "-" : $0 }
        if let upload, upload != "-", typed.query == nil, typed.path.last == UInt8(ascii: "/") {
            typed.append(toPath: Array(String(percentEncoding: RemoteName.inPath(upload.rawBytes) ?? []).utf8))
        }
        typed.append(toQuery: query)
        var request = DirectRequest(method: flags.isHead ? .head : .get, url: try DirectURL(typed))
        try arguments.url.schemes.check(typed.scheme, flag: "--proto")
        try addBody(to: &request, upload: upload)
        request.method = flags.method ?? request.method
        try addOwnHeaders(to: &request)
        addGivenHeaders(to: &request)
        request.options.requestTarget = arguments.url.target
        request.options.decodesContent = flags.isCompressed && !arguments.output.isRaw
        request.options.keepsChunkFraming = arguments.output.isRaw
        let logins = removes("authorization") ? nil : logins
        if logins == nil { Logins.removeCredentials(from: &request.url) }
        let usesNetrc = try logins?.authorize(&request) ?? false
        request.options.redirects =
            RedirectFollower(arguments, from: request.url, logins: logins, usesNetrc: usesNetrc).policy
        return request
    }

    private func addBody(to request: inout DirectRequest, upload: String?) throws {
        if let upload {
            let expectsChallenge = [.digest, .any].contains(arguments.login.scheme)
            request.method = .put
            request.body = try expectsChallenge ? .bufferingPipe(upload) : .file(Input.path(for: upload))
        } else if let body = data ?? form {
            request.method = .post
            request.body = body
        }
    }

    private func addOwnHeaders(to request: inout DirectRequest) throws {
        let flags = arguments.request
        let isJSON = flags.data.contains(where: \.isJSON)
        func add(_ name: String, _ value: String) {
            if !value.isEmpty { request.headerFields.append(name, bytes: value.rawBytes) }
        }
        add("User-Agent", flags.userAgent)
        add("Accept", isJSON ? "application/json" : "*/*")
        add("Referer", flags.referer)
        add("Cookie", arguments.state.cookies.joined(separator: "; "))
        add("Content-Type", isJSON ? "application/json" : data == nil ? "" : "application/x-www-form-urlencoded")
        if flags.isCompressed, arguments.output.isRaw { add("Accept-Encoding", "gzip, deflate") }
        if let range = flags.range, let body = request.body {
            add("Content-Range", "bytes \(range)/\(body.length.map(String.init) ?? "*")")
        } else if let range = flags.range {
            add("Range", "bytes=\(range)")
        }
        if let path = flags.etagFile {
            let text = FileSystem.exists(path) ? try Input(path).text(limit: Input.smallLimit) : []
            let etag = String(rawBytes: text).trimmed
            add("If-None-Match", etag.isEmpty ? "\"\"" : etag)
        }
        timeCondition?.add(to: &request.headerFields)
    }

    private func addGivenHeaders(to request: inout DirectRequest) {
        for header in headers { request.headerFields[header.name] = nil }
        for header in headers {
            if let value = header.value { request.headerFields.append(header.name, bytes: value) }
        }
        if removes("content-type") { request.body?.contentType = nil }
        // A form cannot be read without its boundary.
        if let boundary = request.body?.contentType?.cut(at: ";")?.after,
            let type = request.headerFields["content-type"]
        {
            request.headerFields["Content-Type"] =
                type.replacing(#/;\s*boundary=[^;]*/#.ignoresCase(), with: "") + ";" + boundary
        }
        // The library offers codings unless the request has its own offer, so removing it means offering none.
        if arguments.request.isCompressed, removes("accept-encoding") {
            request.headerFields["Accept-Encoding"] = "identity"
        }
    }

    private func removes(_ name: String) -> Bool {
        let named = headers.filter { $0.name.asciiLowercased == name }
        return !named.isEmpty && named.allSatisfy { $0.value == nil }
    }
}

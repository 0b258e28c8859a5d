import DirectHTTP

struct RequestArguments: Sendable {
    var method: RequestMethod?
    var isHead = false
    var userAgent = "dhttp/\(DirectClient.version)"
    var referer = ""
    var followsWithReferer = false
    var headers: [HeaderSource] = []
    var data: [DataArgument] = []
    var movesDataToQuery = false
    var uploads: [String] = []
    var form: [FormArgument] = []
    var range: String?
    var timeCondition: String?
    var etagFile: String?
    var isCompressed = false

    var hasDataBody: Bool { !data.isEmpty && !movesDataToQuery }

    func check() throws(Failure) {
        guard [isHead, hasDataBody, !form.isEmpty, !uploads.isEmpty].count(where: \.self) <= 1 else {
            throw .usage("Only one of -I, -T, -F and the data flags can be given.")
        }
    }
}

extension FlagGroup {
    private static let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

    static let request = Self(
        "Request", \.request,
        [
            .value("request", "X", as: "METHOD", suggesting: methods, "Use this method") {
                $0.method = RequestMethod(rawValue: $1)
            },
            .toggle("head", "I", "Send HEAD and show the response's head") { $0.isHead = $1 },
            .value("header", "H", as: "HEADER|@FILE", "Add or replace a header; \"Name:\" removes it") {
                if !$1.isEmpty {
                    $0.headers.append(try $1.fileName.map(HeaderSource.file) ?? .given(HeaderArgument($1)))
                }
            },
            .value("user-agent", "A", as: "NAME", "Send this User-Agent") { $0.userAgent = $1 },
            .value("referer", "e", as: "URL[;auto]", "Send this Referer; with ;auto, a redirect sends the last URL") {
                $0.followsWithReferer = $1.hasSuffix(";auto")
                $0.referer = String($1.dropLast($0.followsWithReferer ? 5 : 0))
            },
            .value("data", "d", as: "DATA|@FILE", "POST form data; a file loses its line ends") {
                $0.data.append($1.fileName.map(DataArgument.strippedFile) ?? .text($1))
            }.also("data-ascii"),
            .value("data-binary", as: "DATA|@FILE", "POST data as it is; a file is streamed") {
                $0.data.append($1.fileName.map(DataArgument.binaryFile) ?? .text($1))
            },
            .value("data-raw", as: "DATA", "POST data in which @ means nothing") { $0.data.append(.text($1)) },
            .value("data-urlencode", as: "[NAME]=TEXT|[NAME]@FILE", "POST form data, and encode it") {
                $0.data.append(.encoded($1))
            },
            .value("json", as: "DATA|@FILE", "POST JSON, and accept it") { $0.data.append(.json($1)) },
            .toggle("get", "G", "Put the data in the query") { $0.movesDataToQuery = $1 },
            .value(
                "form", "F", as: "NAME=TEXT|@FILE|<FILE",
                "POST a multipart form; ;type=, ;filename= and ;headers= may follow"
            ) { $0.form.append(try FormArgument($1)) },
            .value("form-string", as: "NAME=TEXT", "The same, with the text as it is") {
                $0.form.append(try FormArgument($1, isLiteral: true))
            },
            .value("upload-file", "T", as: "FILE", "PUT a file, streamed; - is standard input") {
                $0.uploads.append($1)
            },
            .value("range", "r", as: "RANGE", "Ask for these bytes, such as 0-499, or say that the body is these") {
                $0.range = $1.contains("-") ? $1 : $1 + "-"
            },
            .value("time-cond", "z", as: "DATE|FILE", "Fetch only what is newer, or after a - only what is not") {
                $0.timeCondition = $1
            },
            .value("etag-compare", as: "FILE", "Fetch only if the ETag is not the one in this file") {
                $0.etagFile = $1
            },
            .toggle("compressed", nil, "Offer content codings and undo them") { $0.isCompressed = $1 },
        ])
}

import DirectHTTPCore

/// The content codings that this build can undo.
package enum ContentCoding: String, CaseIterable, Sendable {
    case gzip, deflate
    #if Brotli
        case br
    #endif
    #if Zstd
        case zstd
    #endif

    /// The value of `Accept-Encoding`.
    package static let advertised = allCases.map(\.rawValue).joined(separator: ", ")

    /// The value of `Content-Encoding`, if there is a body to decode. A part of a coded body cannot be decoded.
    package static func applied(to head: IncomingHead) -> String? {
        guard head.headers.contains(known: .contentEncoding), head.status.code != 206, head.bodyLength != 0 else {
            return nil
        }
        if head.headers.has(only: "gzip", as: .contentEncoding) { return "gzip" }
        return isNamed(in: head.headers) ? head.headers["content-encoding"] : nil
    }

    /// Whether the headers name a content coding, known to this build or not.
    package static func isNamed(in headers: HeaderFields) -> Bool {
        !names(in: headers["content-encoding"] ?? "").isEmpty
    }

    /// Servers put other labels there too, such as a charset, and mean nothing by them.
    private static let realCodings: Set = [
        "gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress", "dcb", "dcz", "exi", "aes128gcm",
        "pack200-gzip", "bzip2", "x-bzip2", "xz", "lzma", "lz4", "snappy", "sdch",
    ]

    /// Without parameters, so that `gzip;q=1` is not mistaken for such a label.
    private static func names(in value: String) -> [String] {
        (["Content-Encoding": value] as HeaderFields).tokens("content-encoding")
            .map { String($0.prefix { $0 != ";" && $0 != " " }) }.filter(realCodings.contains)
    }

    /// A caller's `Accept-Encoding` without the codings that this build cannot undo. Nil if it has none.
    package static func narrowing(offer: [String]) -> String? {
        let kept = offer.filter { member in
            let name = String(member.prefix { $0 != ";" && $0 != " " })
            return name != "*"
                && (!realCodings.contains(name) || name == "x-gzip" || ContentCoding(rawValue: name) != nil)
        }
        guard kept.count < offer.count else { return nil }
        return kept.isEmpty ? "identity" : kept.joined(separator: ", ")
    }

    /// The codings of a response in the order to undo them.
    package static func stack(of value: String, limit: Int) throws(DirectError) -> [ContentCoding] {
        let names = names(in: value)
        guard names.count <= limit else {
            throw .limit(.decodingFailed, "the response has more than \(limit) content codings", .maxContentCodings)
        }
        return try names.reversed().map { name throws(DirectError) in
            if let coding = ContentCoding(rawValue: name == "x-gzip" ? "gzip" : name) { return coding }
            let trait = ["br": "Brotli", "zstd": "Zstd"][name]
            throw DirectError(
                .decodingFailed, "the content coding \(name.quoted) is not supported",
                advice: trait.map { "It needs a build with the \($0) trait." }, setting: .decodesContent)
        }
    }

    func makeDecompressor() -> any Decompressor {
        switch self {
        case .gzip: Gzip()
        case .deflate: ZlibDeflate()
        #if Brotli
            case .br: BrotliDecompressor()
        #endif
        #if Zstd
            case .zstd: ZstdDecompressor()
        #endif
        }
    }
}

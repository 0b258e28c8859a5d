import DirectHTTP

/// One of the data flags. Its file is read by `load`.
enum DataArgument: Sendable {
    case text(String)
    /// Without line ends and NULs.
    case strippedFile(String)
    case binaryFile(String)
    case json(String)
    /// `[name]=text` or `[name]@file`.
    case encoded(String)

    /// Pieces in memory are kept as one, which is cheaper to send.
    static func body(of pieces: [DataArgument]) throws -> DirectRequest.Body {
        var bodies: [DirectRequest.Body] = []
        for piece in pieces {
            let needsSeparator = !piece.isJSON && bodies.contains { $0.length != 0 }
            for body in (needsSeparator ? [.text("&")] : []) + [try piece.load()] {
                if case .bytes(let earlier)? = bodies.last?.source, case .bytes(let added) = body.source {
                    bodies[bodies.count - 1] = .bytes(earlier + added)
                } else {
                    bodies.append(body)
                }
            }
        }
        return bodies.count == 1 ? bodies[0] : .joined(bodies)
    }

    static func query(of pieces: [DataArgument]) throws -> [UInt8] {
        guard !pieces.isEmpty else { return [] }
        guard case .bytes(let bytes) = try body(of: pieces).source, bytes.count <= Input.smallLimit else {
            throw Failure.usage("With -G or --url-query, the data can be at most \(Input.smallLimit.sizeText).")
        }
        return bytes
    }

    static func formEncoded(_ bytes: [UInt8]) -> String { String(percentEncoding: bytes).replacing("%20", with: "+") }

    var isJSON: Bool { if case .json = self { true } else { false } }

    private static func hasByteOrderMark(_ start: [UInt8]) -> Bool {
        [[0xEF, 0xBB, 0xBF], [0xFF, 0xFE], [0xFE, 0xFF]].contains { start.starts(with: $0) }
    }

    /// A server would take the mark for a part of the first name. Text without a mark is sent in whatever encoding it has.
    private static func withoutByteOrderMark(_ bytes: [UInt8], from path: String) throws(Failure) -> [UInt8] {
        guard hasByteOrderMark(bytes) else { return bytes }
        do { return try File.decodeText(bytes) } catch { throw .cannotRead(path, because: error.reason) }
    }

    private func load() throws -> DirectRequest.Body {
        func contents(of path: String) throws(Failure) -> [UInt8] {
            try Self.withoutByteOrderMark(try Input(path).bytes(limit: Input.bodyLimit), from: path)
        }
        switch self {
        case .text(let text): return .bytes(text.rawBytes)
        case .strippedFile(let path): return .bytes(try contents(of: path).filter { $0 != 0 && !$0.isOne(of: "\r\n") })
        case .binaryFile(let path): return try Input(path).body().body
        case .json(let value):
            guard let path = value.fileName else { return .bytes(value.rawBytes) }
            let file = try Input(path).body()
            guard Self.hasByteOrderMark(file.start) else { return file.body }
            guard case .bytes(let bytes) = file.body.source else { return .bytes(try contents(of: path)) }
            return .bytes(try Self.withoutByteOrderMark(bytes, from: path))
        case .encoded(let value):
            let (name, content) =
                try value.cut(at: "=").map { ($0, $1.rawBytes) } ?? value.cut(at: "@").map {
                    ($0, try contents(of: $1))
                }
                ?? ("", value.rawBytes)
            return .bytes((name.isEmpty ? [] : name.rawBytes + "=".utf8) + Self.formEncoded(content).utf8)
        }
    }
}

/// Headers or trailers in their order. Names keep their case and compare without it.
///
///     request.headerFields["Accept"] = "application/json"
///     let cookies = response.headerFields[values: "Set-Cookie"]
///
/// Any name and value can be stored. A request whose headers would break the message is refused when it is sent.
public struct HeaderFields: Sendable {
    @usableFromInline package private(set) var table: HeaderTable

    /// No headers.
    public init() { table = HeaderTable() }

    package init(_ table: HeaderTable) { self.table = table }

    /// The values of all headers of this name, joined by commas. Setting replaces them; nil removes them.
    public subscript(name: String) -> String? {
        get {
            var joined: String?
            forEachValue(of: name) { kind, value in
                let text = String(decoding: value, as: UTF8.self)
                joined = joined.map { $0 + (kind == .cookie ? "; " : ", ") + text } ?? text
            }
            return joined
        }
        set {
            remove(name)
            if let newValue { append(name, newValue) }
        }
    }

    /// The value of each header of this name.
    public subscript(values name: String) -> [String] {
        get { rawValues(name).map { String(decoding: $0, as: UTF8.self) } }
        set {
            remove(name)
            for value in newValue { append(name, value) }
        }
    }

    /// Whether there is a header of this name.
    public func contains(_ name: String) -> Bool {
        var isFound = false
        forEachValue(of: name) { _, _ in isFound = true }
        return isFound
    }

    /// Adds a header after any others of the same name.
    public mutating func append(_ name: String, _ value: String) { value.withBytes { append(name, raw: $0) } }

    /// Adds a header whose value need not be UTF-8.
    public mutating func append(_ name: String, bytes: [UInt8]) { bytes.withUnsafeBytes { append(name, raw: $0) } }

    /// Adds a header whose value need not be UTF-8, from another library's storage.
    public mutating func append(_ name: String, bytes: UnsafeBufferPointer<UInt8>) {
        append(name, raw: UnsafeRawBufferPointer(bytes))
    }

    @inlinable package func contains(known kind: KnownHeader) -> Bool { table.contains(kind) }

    /// Whether the headers of this name are just one, which has this value in any letter case.
    @inlinable @inline(__always) package func has(only word: StaticString, as known: KnownHeader) -> Bool {
        var (count, matches) = (0, false)
        table.forEachEntry { kind, _, value in
            if kind == known { (count, matches) = (count &+ 1, value.matches(word)) }
        }
        return count == 1 && matches
    }

    package mutating func remove(_ kinds: KnownHeader, _ other: KnownHeader? = nil) {
        table.removeAll { kind, _ in kind == kinds || kind == other }
    }

    package mutating func removeAll(whereName isRemoved: (UnsafeRawBufferPointer) -> Bool) {
        table.removeAll { _, name in isRemoved(name) }
    }

    package func rawValues(_ name: String) -> [ArraySlice<UInt8>] {
        var values: [ArraySlice<UInt8>] = []
        forEachValue(of: name) { _, value in values.append(ArraySlice(value)) }
        return values
    }

    /// The members of a comma-separated header, in lower case. They are kept to ASCII, since comparing a peer's run
    /// of combining marks takes quadratic time.
    package func tokens(_ name: String) -> [String] {
        rawValues(name).flatMap { $0.split(separator: UInt8(ascii: ",")) }
            .map { String(decoding: $0.trimming().map { $0 > 0x7F ? 0x3F : $0.lowercased }, as: UTF8.self) }
            .filter { !$0.isEmpty }
    }

    private mutating func append(_ name: String, raw value: UnsafeRawBufferPointer) {
        name.withBytes { table.append(name: $0, value: value.trimmed) }
    }

    private mutating func remove(_ name: String) {
        if contains(name) { name.withBytes { name in removeAll { $0.isSameName(as: name) } } }
    }

    @inline(__always) private func forEachValue(of name: String, _ body: (KnownHeader, UnsafeRawBufferPointer) -> Void)
    {
        name.withBytes { wanted in
            table.forEachEntry { kind, name, value in if name.isSameName(as: wanted) { body(kind, value) } }
        }
    }
}

extension HeaderFields: RandomAccessCollection {
    /// One name and its value.
    public struct Field: Sendable, Hashable, CustomStringConvertible, CustomReflectable {
        /// The name, in the case it was given or received in.
        public let name: String
        /// The value, byte for byte.
        public let bytes: [UInt8]
        /// The value as UTF-8, with any other bytes replaced.
        public var value: String { String(decoding: bytes, as: UTF8.self) }
        /// The name, and the value if it is known to be harmless.
        public var description: String { Redactor.line(self) }
        /// An empty mirror, so that `dump` shows no secret.
        public var customMirror: Mirror { Mirror(self, children: []) }
    }

    /// The position of the first header, which is zero.
    public var startIndex: Int { 0 }
    /// The number of headers.
    public var endIndex: Int { table.count }

    /// The header at a position.
    public subscript(position: Int) -> Field {
        let (name, value) = table[position]
        return Field(name: String(decoding: name, as: UTF8.self), bytes: Array(value))
    }
}

extension HeaderFields: Equatable, ExpressibleByDictionaryLiteral, CustomStringConvertible, CustomReflectable {
    /// The headers in the order written. A name may be repeated.
    @inlinable @inline(__always) public init(dictionaryLiteral headers: (String, String)...) {
        // Inlined, the literal's strings are not copied out of their array.
        self.init()
        for index in headers.indices { append(headers[index].0, headers[index].1) }
    }

    /// Two are equal if they have the same headers in the same order, whatever the case of the names.
    public static func == (left: HeaderFields, right: HeaderFields) -> Bool {
        left.elementsEqual(right) { $0.name.utf8.equalsIgnoringCase($1.name) && $0.bytes == $1.bytes }
    }

    /// The headers, with only the values that are known to be harmless. It is safe to log.
    public var description: String { "[\(map(Redactor.line).joined(separator: ", "))]" }

    /// An empty mirror, so that `dump` shows no secret.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

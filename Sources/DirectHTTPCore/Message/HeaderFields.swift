/// Headers or trailers in their order. Names keep their case and compare without it.
///
///     request.headerFields["Accept"] = "application/json"
///     let cookies = response.headerFields[values: "Set-Cookie"]
///
/// Any name and value can be stored. A request whose headers would break the message is refused when it is sent.
public struct HeaderFields: Sendable {
    /// Where a header lies in `storage`.
    package struct Entry: Sendable {
        package var name: Range<Int>
        package var value: Range<Int>

        package init(name: Range<Int>, value: Range<Int>) {
            self.name = name
            self.value = value
        }
    }

    package private(set) var storage: [UInt8] = []
    package private(set) var entries: [Entry] = []

    /// No headers.
    public init() {}

    package init(storage: [UInt8], entries: [Entry]) {
        self.storage = storage
        self.entries = entries
    }

    /// The values of all headers of this name, joined by commas. Setting replaces them; nil removes them.
    public subscript(name: String) -> String? {
        get {
            guard contains(name) else { return nil }
            return self[values: name].joined(separator: name.utf8.equalsIgnoringCase("cookie") ? "; " : ", ")
        }
        set { self[values: name] = newValue.map { [$0] } ?? [] }
    }

    /// The value of each header of this name.
    public subscript(values name: String) -> [String] {
        get { rawValues(name).map { String(peerBytes: $0) } }
        set {
            if contains(name) { removeAll { $0.equalsIgnoringCase(name) } }
            for value in newValue { append(name, value) }
        }
    }

    /// Whether there is a header of this name.
    public func contains(_ name: String) -> Bool { index(of: name, from: 0) != nil }

    /// Adds a header after any others of the same name.
    public mutating func append(_ name: String, _ value: String) { append(name: name.utf8, value: value.utf8) }

    /// Adds a header whose value need not be UTF-8.
    public mutating func append(_ name: String, bytes: [UInt8]) { append(name: name.utf8, value: bytes) }

    package mutating func append(name: some Collection<UInt8>, value: some BidirectionalCollection<UInt8>) {
        let start = storage.count
        storage += name
        let middle = storage.count
        storage += value.trimming()
        entries.append(Entry(name: start..<middle, value: middle..<storage.count))
    }

    package mutating func removeAll(whereName isRemoved: (ArraySlice<UInt8>) -> Bool) {
        var kept = HeaderFields()
        for entry in entries where !isRemoved(storage[entry.name]) {
            kept.append(name: storage[entry.name], value: storage[entry.value])
        }
        self = kept
    }

    package func rawValues(_ name: String) -> [ArraySlice<UInt8>] {
        var values: [ArraySlice<UInt8>] = []
        var start = 0
        while let index = index(of: name, from: start) {
            values.append(storage[entries[index].value])
            start = index + 1
        }
        return values
    }

    /// The members of a comma-separated header, in lower case.
    package func tokens(_ name: String) -> [String] {
        rawValues(name).flatMap { $0.split(separator: UInt8(ascii: ",")) }
            .map { String(peerBytes: $0.trimming()).asciiLowercased }.filter { !$0.isEmpty }
    }

    private func index(of name: String, from start: Int) -> Int? {
        let length = name.utf8.count
        for index in start..<entries.count where entries[index].name.count == length {
            if storage[entries[index].name].equalsIgnoringCase(name) { return index }
        }
        return nil
    }
}

extension HeaderFields: RandomAccessCollection {
    /// One name and its value.
    public struct Field: Sendable, Hashable, CustomStringConvertible, CustomReflectable {
        /// The name, in the case it was given or received in.
        public let name: String
        /// The value, byte for byte.
        public let bytes: [UInt8]
        /// The value read as UTF-8 or, if it is not or has over 256 combining marks in a row, as Latin-1.
        public var value: String { String(peerBytes: bytes) }
        /// The name, and the value if it is known to be harmless.
        public var description: String { Redactor.line(self) }
        /// Empty, so that `dump` shows no secret either.
        public var customMirror: Mirror { Mirror(self, children: []) }
    }

    /// Zero.
    public var startIndex: Int { 0 }
    /// The number of headers.
    public var endIndex: Int { entries.count }

    /// The header at a position.
    public subscript(position: Int) -> Field {
        Field(name: String(peerBytes: storage[entries[position].name]), bytes: Array(storage[entries[position].value]))
    }
}

extension HeaderFields: Equatable, ExpressibleByDictionaryLiteral, CustomStringConvertible, CustomReflectable {
    /// The headers in the order written. A name may be repeated.
    public init(dictionaryLiteral headers: (String, String)...) {
        for (name, value) in headers { append(name, value) }
    }

    /// Two are equal if they have the same headers in the same order, whatever the case of the names.
    public static func == (left: HeaderFields, right: HeaderFields) -> Bool {
        left.elementsEqual(right) { $0.name.utf8.equalsIgnoringCase($1.name) && $0.bytes == $1.bytes }
    }

    /// The headers, with only the values that are known to be harmless. It is safe to log.
    public var description: String { "[\(map(Redactor.line).joined(separator: ", "))]" }

    /// Empty, so that `dump` shows no secret either.
    public var customMirror: Mirror { Mirror(self, children: []) }
}

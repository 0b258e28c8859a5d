/// Where and how a name is served, as a DNS record of type HTTPS says it (RFC 9460).
///
///     let record = HTTPSRecord(port: 8443, protocols: ["h3", "h2"])
public struct HTTPSRecord: Sendable, Hashable {
    /// The record's priority; the lowest is tried first. Zero marks an alias, of which only ``target`` counts.
    public var priority: UInt16
    /// The host whose addresses serve the name. Nil stands for the name that was looked up.
    public var target: String?
    /// The port to connect to. Nil stands for the URL's port.
    public var port: UInt16?
    /// The ALPN names, such as `h3` and `h2`.
    public var protocols: [String]
    /// Whether HTTP/1.1 is served as well. False is the record's `no-default-alpn`.
    public var servesHTTP1 = true
    /// The addresses to use if the target has none of its own.
    public var addressHints: [IPAddress]
    /// An ECHConfigList, with its length.
    public var echConfigs: [UInt8]?
    /// False if it makes a key mandatory that we do not know.
    package var isUnderstood = true
    /// Whether `ech` is mandatory, so that a client that does not use the record's configs skips it (section 8).
    package var requiresECH = false

    /// Makes a record.
    public init(
        priority: UInt16 = 1, target: String? = nil, port: UInt16? = nil, protocols: [String] = [],
        addressHints: [IPAddress] = [], echConfigs: [UInt8]? = nil
    ) {
        self.priority = priority
        self.target = target
        self.port = port
        self.protocols = protocols
        self.addressHints = addressHints
        self.echConfigs = echConfigs
    }

    /// Nil if the record's data is malformed (section 2.2).
    package init?(data: some Sequence<UInt8>) {
        var reader = WireReader(message: data)
        do {
            self.init(priority: UInt16(try reader.number(2)))
            let name = try reader.name(allowsCompression: false)
            target = name.isEmpty ? nil : name
            guard priority > 0 else { return }
            var keys: [Int] = []
            var mandatory: [Int] = []
            while !reader.isAtEnd {
                let key = try reader.number(2)
                guard key > keys.last ?? -1 else { return nil }
                keys.append(key)
                var value = WireReader(message: try reader.field(2))
                if key == 0 { mandatory = try value.list { value throws(WireReader.Malformed) in try value.number(2) } }
                try read(key, from: &value)
            }
            let isRising = zip([0] + mandatory, mandatory).allSatisfy { $0 < $1 }
            guard isRising, Set(keys).isSuperset(of: mandatory), servesHTTP1 || !protocols.isEmpty else { return nil }
            isUnderstood = mandatory.allSatisfy { $0 <= 6 }
            requiresECH = mandatory.contains(5)
        } catch {
            return nil
        }
    }

    private mutating func read(_ key: Int, from value: inout WireReader) throws(WireReader.Malformed) {
        switch key {
        case 1:
            protocols = try value.list { value throws(WireReader.Malformed) in
                String(decoding: try value.field(1), as: UTF8.self).printable
            }
            guard !protocols.contains("") else { throw .init() }
        case 2: servesHTTP1 = false
        case 3: port = UInt16(try value.number(2))
        case 4, 6:
            addressHints += try value.list { value throws(WireReader.Malformed) in
                IPAddress(bytes: try value.skip(key == 4 ? 4 : 16))
            }.compactMap(\.self)
        case 5: echConfigs = try value.list { value throws(WireReader.Malformed) in UInt8(try value.number(1)) }
        default: return
        }
        guard value.isAtEnd else { throw .init() }
    }
}

/// A name's HTTPS records, after any aliases.
public struct HTTPSAnswer: Sendable, Hashable {
    /// The name's HTTPS records. Empty means that the name has none.
    public var records: [HTTPSRecord]
    /// How long the answer may be used.
    public var lifetime: Duration

    /// Makes an answer.
    public init(records: [HTTPSRecord], lifetime: Duration = .seconds(60)) {
        self.records = records
        self.lifetime = lifetime
    }
}

extension WireReader {
    /// All that is left, which must be one item at least.
    mutating func list<Item>(of read: (inout WireReader) throws(Malformed) -> Item) throws(Malformed) -> [Item] {
        var items = [try read(&self)]
        while !isAtEnd { items.append(try read(&self)) }
        return items
    }
}

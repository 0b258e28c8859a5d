/// What one direction of a connection carried for one stream, read from the frame headers alone.
struct StreamTraffic {
    private(set) var hasHeaders = false
    /// Up to the end of the stream, without padding. The last frame may be partial.
    private(set) var data: [UInt8] = []
    private(set) var hasEnded = false

    static func frame(type: UInt8, flags: UInt8, stream: Int, payload: [UInt8]) -> [UInt8] {
        [UInt8](bigEndian: payload.count, width: 3) + [type, flags] + [UInt8](bigEndian: stream, width: 4) + payload
    }

    static func byStream(in bytes: ArraySlice<UInt8>) -> [Int32: StreamTraffic] {
        var rest = bytes
        var streams = [Int32: StreamTraffic]()
        while rest.count >= 9 {
            let header = Array(rest.prefix(9))
            let length = header[..<3].bigEndianValue
            let stream = Int32(header[5...].bigEndianValue & 0x7FFF_FFFF)
            streams[stream, default: StreamTraffic()]
                .add(type: header[3], flags: header[4], length: length, payload: rest.dropFirst(9).prefix(length))
            rest = rest.dropFirst(9 + length)
        }
        return streams
    }

    private mutating func add(type: UInt8, flags: UInt8, length: Int, payload: ArraySlice<UInt8>) {
        let isData = type == 0
        let isHeaders = type == 1
        let endsStream = flags & 1 != 0
        let isPadded = flags & 8 != 0
        guard !hasEnded, isData || isHeaders else { return }
        if isData { data += isPadded ? payload.prefix(max(0, length - Int(payload.first ?? 0))).dropFirst() : payload }
        hasHeaders = hasHeaders || isHeaders
        hasEnded = endsStream && payload.count == length
    }
}

extension StreamTraffic {
    init(http3 stream: (bytes: [UInt8], hasEnded: Bool)) {
        self.init()
        var rest = stream.bytes[...]
        func number() -> Int? {
            guard let first = rest.first, case let size = 1 << Int(first >> 6), rest.count >= size else { return nil }
            defer { rest = rest.dropFirst(size) }
            return rest.prefix(size).dropFirst().reduce(Int(first & 0x3F)) { $0 << 8 | Int($1) }
        }
        while let type = number(), let length = number() {
            if type == 0 { data += rest.prefix(min(length, rest.count)) }
            rest = rest.dropFirst(min(length, rest.count))
        }
        hasHeaders = !stream.bytes.isEmpty
        hasEnded = stream.hasEnded
    }
}

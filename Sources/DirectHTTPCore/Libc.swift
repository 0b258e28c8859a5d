import CDirectSystem

// All that this module takes from the system. The rest is in DirectHTTPTransport/System, which it cannot import.

extension UnsafeRawBufferPointer {
    @inline(__always) func starts(withBytes prefix: UnsafeRawBufferPointer) -> Bool {
        guard let base = baseAddress, let other = prefix.baseAddress else { return prefix.isEmpty }
        return count >= prefix.count && memcmp(base, other, prefix.count) == 0
    }
}

extension [UInt8] {
    package func contains(bytes part: [UInt8]) -> Bool { direct_contains(self, count, part, part.count) }
}

enum NetworkInterface {
    /// Zero if there is none of that name.
    static func index(of name: String) -> UInt32 { if_nametoindex(name) }

    /// Empty if there is none with that index.
    static func name(of index: UInt32) -> ArraySlice<UInt8> {
        var buffer = [UInt8](repeating: 0, count: Int(IF_NAMESIZE))
        return if_indextoname(index, &buffer) == nil ? [] : buffer.prefix { $0 != 0 }
    }
}

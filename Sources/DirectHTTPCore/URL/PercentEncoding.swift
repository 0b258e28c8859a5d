/// The percent-encode sets of the WHATWG URL standard. Each also holds controls and all bytes above ASCII.
package enum PercentEncoding: UInt8, CaseIterable {
    case fragment, query, path, userInfo
    /// For a name or a value in a query.
    case component
    /// For a name or a value in a form, where a space becomes a plus sign.
    case form
    /// What ends a path's segment and a host's label, if they need no change.
    case segment, label

    private var characters: String {
        switch self {
        case .fragment: " \"<>`"
        case .query: " \"#<>'"
        case .path: " \"#<>?^`{}"
        case .userInfo: Self.path.characters + "/:;=@[\\]|"
        case .component: Self.userInfo.characters + "$%&+,!'()~"
        case .form: Self.component.characters.filter { $0 != " " }
        case .segment: Self.path.characters + "/\\"
        case .label: Self.component.characters + "*.ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        }
    }

    /// For each byte, a bit for each set that holds it.
    private static let table = allCases.reduce(into: (0...255).map { (0x20...0x7E).contains($0) ? 0 : UInt8.max }) {
        table, set in
        for byte in set.characters.utf8 { table[Int(byte)] |= 1 << set.rawValue }
    }

    /// `count` if there is none.
    @inline(__always) func indexOfEncodedByte(in bytes: UnsafeRawBufferPointer, from start: Int) -> Int {
        Self.table.withUnsafeBufferPointer { table in
            var index = start
            while index < bytes.count, table[Int(bytes[index])] & (1 &<< rawValue) == 0 { index &+= 1 }
            return index
        }
    }

    package func encode(_ bytes: some Sequence<UInt8>) -> String {
        Array(bytes).withUnsafeBytes { bytes in
            String(unsafeUninitializedCapacity: 3 * bytes.count) {
                encode(bytes, into: UnsafeMutableRawBufferPointer($0), at: 0)
            }
        }
    }

    /// Needs room for three times the bytes. Returns where the output ends.
    func encode(_ bytes: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer, at start: Int) -> Int {
        let digits: StaticString = "0123456789ABCDEF"
        var end = start
        for byte in bytes {
            guard Self.table[Int(byte)] & (1 << rawValue) != 0 else {
                output[end] = byte
                end += 1
                continue
            }
            output[end] = UInt8(ascii: "%")
            output[end + 1] = digits.utf8Start[Int(byte >> 4)]
            output[end + 2] = digits.utf8Start[Int(byte & 15)]
            end += 3
        }
        return end
    }

    /// A percent sign without two hex digits stands for itself.
    package static func decode(_ text: some Sequence<UInt8>) -> [UInt8] {
        var rest = Array(text)[...]
        var bytes: [UInt8] = []
        while let byte = rest.popFirst() {
            if "%" ~= byte, let high = rest.first?.hexValue, let low = rest.dropFirst().first?.hexValue {
                bytes.append(high << 4 | low)
                rest = rest.dropFirst(2)
            } else {
                bytes.append(byte)
            }
        }
        return bytes
    }
}

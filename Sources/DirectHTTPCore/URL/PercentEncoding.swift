/// The percent-encode sets of the WHATWG URL standard. Each also holds controls and all bytes above ASCII.
package enum PercentEncoding {
    case fragment, query, path, userInfo
    /// Less the space, which a form writes as a plus sign.
    case form

    private var characters: StaticString {
        switch self {
        case .fragment: " \"<>`"
        case .query: " \"#<>'"
        case .path: " \"#<>?^`{}"
        case .userInfo: " \"#<>?^`{}/:;=@[\\]|"
        case .form: "\"#<>?^`{}/:;=@[\\]|$%&+,!'()~"
        }
    }

    package func encode(_ bytes: some Sequence<UInt8>) -> String {
        var text: [UInt8] = []
        for byte in bytes {
            if byte < 0x20 || byte > 0x7E || byte.isOne(of: characters) {
                text += "%\(String(hex: [byte]).uppercased())".utf8
            } else {
                text.append(byte)
            }
        }
        return String(decoding: text, as: UTF8.self)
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

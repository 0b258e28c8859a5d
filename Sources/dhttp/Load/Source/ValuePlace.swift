import DirectHTTP

/// A place in a request that not every value is fit for.
enum ValuePlace: Sendable {
    case header
    case path
    /// In a path, after a slash.
    case segment
    /// In JSON, outside quotes. Any value fits, but a table's column must not mix numbers and text.
    case jsonValue

    /// Nil if the value is fit. It quotes nothing, since the value may be a secret.
    func problem(with value: ArraySlice<UInt8>) -> String? {
        switch self {
        case .header where value.contains { $0.isControl && $0 != 9 }:
            "holds a line break or a control character, which would break a header"
        case .path where (1...2).contains(value.count) && value.allSatisfy { $0.isOne(of: ".") }:
            "is . or .., which would lead to another path"
        case .segment where value.isEmpty: "is empty, which would lead to another path"
        default: nil
        }
    }
}

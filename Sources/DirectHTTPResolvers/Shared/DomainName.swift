/// A name that can be asked for: lower case, no trailing dot, and nothing that means something in a query string.
///
/// A URL's host may hold more, such as a comma. Resolvers answer that such a name has no addresses.
package struct DomainName: Sendable, Hashable {
    package let text: String

    package init?(_ host: String) {
        text = Self.canonical(host)
        let labels = text.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        guard text.utf8.count <= 253,
            labels.allSatisfy({ (1...63).contains($0.count) && $0.allSatisfy(Self.isAllowed) })
        else { return nil }
    }

    /// The spelling in which names are compared.
    static func canonical(_ name: String) -> String {
        (name.hasSuffix(".") ? String(name.dropLast()) : name).asciiLowercased
    }

    static func isAllowed(_ byte: UInt8) -> Bool { byte.isLetter || byte.isDigit || byte.isOne(of: "-_") }
}

@testable import DirectHTTPCore

/// The head of a request as the most pedantic server would read it. Whatever it would refuse is a finding.
struct StrictRequest {
    let method: String
    let target: String
    private(set) var headers = HeaderFields()
    /// All that follows the head.
    private(set) var rest: ArraySlice<UInt8>

    init(_ bytes: [UInt8]) {
        rest = bytes[...]
        let words = Self.line(&rest).split(separator: .space, omittingEmptySubsequences: false)
        require(words.count == 3 && words[2].text == "HTTP/1.1", "the request line is three words")
        require(!words[0].isEmpty && words[0].allSatisfy(\.isToken), "the method is a token")
        require(!words[1].isEmpty && words[1].allSatisfy { (0x21...0x7E).contains($0) }, "the target is visible ASCII")
        method = words[0].text
        target = words[1].text
        while case var name = Self.line(&rest), !name.isEmpty {
            guard let value = name.removeSuffix(from: ":") else { fail("a header has no colon") }
            require(!name.isEmpty && name.allSatisfy(\.isToken), "a name is a token")
            headers.append(name.text, bytes: Array(value))
        }
        require(headers[values: "host"].count == 1, "there is one Host")
        require(
            headers[values: "content-length"].count + headers[values: "transfer-encoding"].count <= 1,
            "at most one header frames the body")
    }

    private static func line(_ rest: inout ArraySlice<UInt8>) -> ArraySlice<UInt8> {
        let line = rest.prefix { !$0.isControl || $0 == .tab }
        require(rest.dropFirst(line.count).starts(with: "\r\n".utf8), "a line has no controls and ends in CRLF")
        rest = rest.dropFirst(line.count + 2)
        return line
    }
}

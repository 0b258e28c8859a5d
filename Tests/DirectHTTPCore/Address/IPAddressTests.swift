import DirectHTTPCore
import Foundation
import Testing

@Suite(.takesTurns) struct IPAddressTests {
    @Test(arguments: [
        "", "1.2.3", "01.2.3.4", "1.2.3.256", "1.2.3.4 ", "1.2.3.4\0.5", "[1.2.3.4]", "::1\0", "::00001", "::1%lo",
        "fe80::1%", "fe80::1%no-such-name",
        "1:2:3:4::5:6:7:8", "::1.2.3.04", "fe80::1%1%1", ":::", "1::2::3", "::+1", "1.2.3.4::", "1:2:3:4:5:6:7:",
    ])
    func aMalformedAddressIsRefused(text: String) {
        let error = #expect(throws: DirectError.self) { try IPAddress(text) }
        #expect(error?.code == .invalidAddress)
    }

    @Test(arguments: ["::102:304", "::1:0", "::ffff:0:0", "::ffff:a00:1", "1:0:2:3:4:5:6:7", "1::2:0:0:3:4", "::2"])
    func anIPv6AddressIsPrintedAsInAURL(text: String) throws {
        #expect(try IPAddress(text).description == text)
    }

    /// glibc's parser is strict, and Darwin's is not.
    @Test(.needsLinux) func textIsReadAndPrintedAsByTheCLibrary() {
        let pieces = [
            ":", ":", ":", "::", "0", "0:0:", "1:a:", "1:2:3:4:", "00b0", "Ffff", "1.2.3.4", "255.", "0.", "256", "9",
            "g",
        ]
        var (random, accepted) = (SeededGenerator(seed: 1), 0)
        for _ in 0..<20_000 {
            let text = (0...Int.random(in: 0..<7, using: &random)).map { _ in pieces.randomElement(using: &random)! }
                .joined()
            let family = text.contains(":") ? AF_INET6 : AF_INET
            var bytes = [UInt8](repeating: 0, count: family == AF_INET ? 4 : 16)
            let address = IPAddress(parsing: text)
            #expect(address?.bytes == (inet_pton(family, text, &bytes) == 1 ? bytes : nil), "\(text)")
            guard let address else { continue }
            accepted += 1
            var buffer = [UInt8](repeating: 0, count: 64)
            inet_ntop(family, bytes, &buffer, 64)
            let printed = Array(buffer.prefix { $0 != 0 }).text
            if family == AF_INET || !printed.contains(".") { #expect(address.description == printed) }
        }
        #expect(accepted > 300)
    }
}

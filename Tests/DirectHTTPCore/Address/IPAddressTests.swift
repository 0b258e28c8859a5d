import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct IPAddressTests {
    @Test(arguments: [
        "", "1.2.3", "01.2.3.4", "1.2.3.256", "1.2.3.4 ", "1.2.3.4\0.5", "[1.2.3.4]", "::1\0", "::00001", "::1%lo",
        "fe80::1%", "fe80::1%no-such-name",
        "1:2:3:4::5:6:7:8", "::1.2.3.04",
    ])
    func aMalformedAddressIsRefused(text: String) {
        let error = #expect(throws: DirectError.self) { try IPAddress(text) }
        #expect(error?.code == .invalidAddress)
    }

    @Test(arguments: ["::102:304", "::1:0", "::ffff:0:0", "::ffff:a00:1", "1:0:2:3:4:5:6:7", "1::2:0:0:3:4", "::2"])
    func anIPv6AddressIsPrintedAsInAURL(text: String) throws {
        #expect(try IPAddress(text).description == text)
    }
}

import DirectHTTP
import Testing

@Suite(.takesTurns) struct HeaderStorageTests {
    @Test(arguments: [3, 15, 16, 17, 31, 32, 40]) func aControlCharacterIsFoundWhereverItIs(length: Int) {
        for position in 1..<length - 1 {
            for byte in UInt8.min...UInt8.max {
                var value = [UInt8](repeating: UInt8(ascii: "x"), count: length)
                value[position] = byte
                var headers = HeaderFields()
                headers.append("A", bytes: value)
                let isFit = byte == 9 || (byte >= 0x20 && byte != 0x7F)
                #expect(((try? headers.checkForSending()) != nil) == isFit, "\(byte) at \(position)")
            }
        }
    }

    @Test func headersOutgrowTheirBufferAndLeaveTheirCopiesAlone() {
        let values = (0..<40).map { String(repeating: "\($0 % 10)", count: $0 * 37) }
        var headers = HeaderFields()
        var copies: [HeaderFields] = []
        for value in values {
            copies.append(headers)
            headers.append("A", value)
        }
        #expect(headers[values: "a"] == values)
        #expect(copies.map { $0[values: "a"] } == values.indices.map { Array(values[..<$0]) })
    }
}

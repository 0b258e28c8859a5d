import DirectHTTP
import Testing

@Suite(.takesTurns) struct TextFileTests {
    @Test(
        arguments: [
            [0xC3, 0xA9], [0xEF, 0xBB, 0xBF, 0xC3, 0xA9], [0xFF, 0xFE, 0xE9, 0], [0xFE, 0xFF, 0, 0xE9],
            [0xFF, 0xFE, 0, 0, 0xE9, 0, 0, 0], [0, 0, 0xFE, 0xFF, 0, 0, 0, 0xE9],
        ] as [[UInt8]])
    func theMarkChoosesTheEncoding(bytes: [UInt8]) throws {
        #expect(try File.decodeText(bytes) == "é".bytes)
    }

    @Test(arguments: [[0xE9], [0xFF, 0xFE, 0xE9, 0, 0x41], [0xFF, 0xFE, 0, 0xD8]] as [[UInt8]])
    func brokenTextIsRefused(bytes: [UInt8]) {
        #expect(throws: DirectError.self) { try File.decodeText(bytes) }
    }
}

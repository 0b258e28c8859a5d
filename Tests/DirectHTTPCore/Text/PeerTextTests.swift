import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct PeerTextTests {
    /// The last is a single character that decomposes into two marks.
    @Test(arguments: ["\u{301}", "\u{1D165}", "\u{F73}"]) func aRunOfMarksTooLongToCompareIsReadAsLatin1(mark: String) {
        let longest = "a" + String(repeating: mark, count: 256)
        #expect(String(peerBytes: (longest + longest).bytes).bytes == (longest + longest).bytes)
        let tooLong = (longest + mark).bytes
        #expect(String(peerBytes: tooLong).unicodeScalars.map(\.value) == tooLong.map { UInt32($0) })
    }
}

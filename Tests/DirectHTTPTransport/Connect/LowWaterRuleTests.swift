import DirectHTTPTransport
import Testing

@Suite(.takesTurns) struct LowWaterRuleTests {
    @Test func theMarkIsReachedEvenIfARecordHasBeenReadButNotDecrypted() {
        for bytesToCome in Array(stride(from: 0, to: 300_000, by: 997)) + [.max] {
            let mark = LowWaterRule.mark(afterReading: 20_000) { bytesToCome }
            #expect(mark == LowWaterRule.none || mark <= bytesToCome - 16_384)
            #expect((mark > LowWaterRule.none) == (bytesToCome >= 49_152))
            #expect(mark <= 192 << 10)
        }
    }

    @Test func aSlowPeerIsHeardAtOnce() {
        #expect(LowWaterRule.mark(afterReading: 16_383) { 1 << 30 } == LowWaterRule.none)
    }
}

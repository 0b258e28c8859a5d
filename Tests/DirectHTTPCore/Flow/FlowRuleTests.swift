import DirectHTTP
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct FlowRuleTests {
    @Test(arguments: [(100, true), (300, false)]) func aWindowGrowsOnlyForAReaderThatKeepsUp(
        milliseconds: Int, grows: Bool
    ) {
        var window = ReceiveWindow(limit: .max)
        let answers = (0..<2).map { period in
            window.wantsMore(
                afterTaking: window.size, roundTrip: .milliseconds(100),
                now: .zero + .milliseconds(period * milliseconds))
        }
        #expect(answers == [false, grows])
    }

    @Test func windowsGrowWithinOneBudget() async {
        await #expect(processExitsWith: .success) {
            var first: WindowLease? = WindowLease()
            let second = WindowLease()
            #expect(first?.extend(by: 32 << 20) == 32 << 20)
            #expect(second.extend(by: 32 << 20) == 16 << 20)
            #expect(second.extend(by: 1) == 0)
            first = nil
            #expect(second.extend(by: 8 << 20) == 8 << 20)
        }
    }

    @Test func keepAlivePingsSlowDownToWhatGRPCServersAllow() {
        var rule = PingRule(after: .seconds(30), timeout: .seconds(5))
        var lastAnswer = 0
        let times = (1...900).filter { second in
            let isDue = rule.isKeepAliveDue(silentSince: .zero + .seconds(lastAnswer), now: .zero + .seconds(second))
            if isDue { lastAnswer = second }
            return isDue
        }
        #expect(times == [30, 150, 480, 810])
    }
}

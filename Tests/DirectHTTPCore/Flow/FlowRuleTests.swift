import DirectHTTP
import Testing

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
            var (first, second) = (ReceiveWindow(limit: 0), ReceiveWindow(limit: 0))
            let grew = [first.grow(to: 32 << 20), second.grow(to: 32 << 20), second.grow(to: 32 << 20)]
            #expect(grew == [true, true, false])
            #expect([first.size, second.size] == [32 << 20, 16 << 20])
            first.release()
            _ = second.grow(to: 24 << 20)
            #expect([second.size, ReceiveWindow.leasedBytes] == [24 << 20, 24 << 20])
        }
    }

    @Test func keepAlivePingsSlowDownToWhatGRPCServersAllow() {
        var liveness = Liveness(pingAfter: .seconds(30), timeout: .seconds(5), backsOff: true, now: .zero)
        let times = (1...900).filter { second in
            let now = Instant.zero + .seconds(second)
            let isDue = liveness.check(isPeerReading: false, grace: .zero, now: now) == .ping
            if isDue { liveness.heard(now: now) }
            return isDue
        }
        #expect(times == [30, 150, 480, 810])
    }
}

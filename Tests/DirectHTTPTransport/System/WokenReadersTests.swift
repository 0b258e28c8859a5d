import DirectHTTP
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct WokenReadersTests {
    /// The tasks do not report that they have run, which is left to the test.
    func wake(_ count: Int, on loop: EventLoop) async {
        for _ in 0..<count { _ = await withUnsafeContinuation { loop.wokenReaders.wake([$0]) } }
    }

    func onThread(_ work: @escaping @Sendable () -> Void) async throws { try await BlockingWork.files.run(work) }

    @Test func theLastReaderEndsTheWait() async throws {
        let loop = try EventLoop()
        await wake(5, on: loop)
        async let waited: Void = onThread { loop.wokenReaders.giveWay(for: .seconds(3600)) }
        for _ in 0..<5 { #expect(loop.wokenReaders.note(.byLoop) == true) }
        try await waited
        #expect(loop.wokenReaders.areQueueingHere == false)
    }

    @Test func readersThatDoNotRunHoldTheLoopUpOnlyOnce() async throws {
        let loop = try EventLoop()
        await wake(9, on: loop)
        #expect(loop.wokenReaders.note(.byLoop) == true)
        try await onThread { loop.wokenReaders.giveWay(for: .milliseconds(1)) }
        #expect(loop.wokenReaders.areQueueingHere == false)
        try await onThread { loop.wokenReaders.giveWay(for: .seconds(3600)) }
    }

    @Test func aSecondReaderIsRefused() throws {
        let loop = try EventLoop()
        #expect(loop.wokenReaders.note(.refused) == false)
        #expect(loop.wokenReaders.note(.withoutLoop) == true)
    }
}

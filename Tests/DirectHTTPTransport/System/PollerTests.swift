import Foundation
import Testing

@testable import DirectHTTPCore
@testable import DirectHTTPTransport

@Suite(.takesTurns) struct PollerTests {
    let poller = try! makePoller()
    let listener = try! TestSocket(boundTo: .loopback)

    private func connection() throws -> (near: TestSocket, far: TestSocket) {
        listen(listener.descriptor, 1)
        let near = try TestSocket(connectedTo: listener.local)
        return (near, try TestSocket(descriptor: accept(listener.descriptor, nil, nil)))
    }

    private func events(within timeout: Interval = .zero) -> [(token: UInt64, readiness: Readiness)?] {
        (0..<poller.wait(for: timeout)).map(poller.event)
    }

    /// Otherwise `make test-portable` could test Linux's paths a second time, and pass.
    @Test(.needsLinux) func theModelOfKqueueSelectsThePortablePaths() {
        #expect((poller is KqueuePoller) == (kqueueModel != nil))
        #expect(Platform.isPortable == (kqueueModel != nil))
    }

    @Test func wakeUpsMergeAndAreReportedOnce() {
        #expect(events().isEmpty)
        poller.wake()
        poller.wake()
        #expect(events().map { $0 == nil } == [true])
        #expect(events().isEmpty)
    }

    @Test func eachChangeIsReportedOnceWithItsToken() throws {
        let (near, far) = try connection()
        defer { withExtendedLifetime(near) {} }
        try poller.watch(near.descriptor, token: 7 << 32)
        #expect(
            events().map { [$0?.token == 7 << 32, $0?.readiness.isWritable, $0?.readiness.isReadable] } == [
                [true, true, false]
            ])
        try far.send([1])
        #expect(
            events(within: .seconds(10)).contains {
                $0?.readiness.isReadable == true && $0?.readiness.isHungUp == false
            })
        #expect(events().isEmpty)
        far.shutDown()
        #expect(events(within: .seconds(10)).contains { $0?.readiness.isHungUp == true })
    }

    @Test func aForgottenSocketLeavesThePollerThoughItIsStillOpen() throws {
        let (near, far) = try connection()
        try poller.watch(near.descriptor, token: 1)
        poller.forget(near.descriptor)
        try far.send([1])
        #expect(near.receive() == [1])
        #expect(events().isEmpty)
    }
}

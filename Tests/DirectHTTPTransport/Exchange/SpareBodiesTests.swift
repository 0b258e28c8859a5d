import DirectHTTP
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct SpareBodiesTests {
    @Test func onlyMemoryThatFitsAndThatNobodyHoldsIsUsedAgain() async throws {
        let (loop, size, done) = (try EventLoop(), 200_000, Promise<Void>())
        loop.submit {
            let spares = SpareBodies(on: loop)
            let held = [UInt8](repeating: 1, count: size)
            spares.keep(held)
            for _ in 0..<4 { spares.keep([UInt8](repeating: 2, count: size)) }
            #expect(spares.take(for: size) == nil)
            #expect(held.count == size)
            #expect(spares.take(for: 2 * size) == nil)
            let spare = spares.take(for: size)
            #expect(spare?.isEmpty == true)
            #expect(spare?.capacity ?? 0 >= size)
            spares.timerFired()
            #expect(spares.take(for: size) == nil)
            done.fulfil(with: .success(()))
        }
        try await done.value
    }

    @Test(arguments: Wire.allCases) func aBodyThatIsKeptIsNotTouchedByLaterOnes(wire: Wire) async throws {
        @Sendable func body(_ number: Int) -> [UInt8] {
            [UInt8](repeating: UInt8(number), count: 300_000 - 999 * number)
        }
        let server = try TestServer.answering(wire) { Answer(body: body(Int($0.target.dropFirst()) ?? 0)) }
        let client = DirectClient.testing()
        var kept: [Int: [UInt8]] = [:]
        for number in 0..<24 {
            let received = try await client.send(server.request("/\(number)")).body
            #expect(received.isSame(as: body(number)))
            if number % 5 == 0 { kept[number] = received }
        }
        #expect(kept.allSatisfy { $1.isSame(as: body($0)) })
    }
}

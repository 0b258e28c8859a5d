import DirectHTTP
import Testing

@testable import dhttp

@Suite(.takesTurns) struct AdviceTests {
    let dhttp = CommandRunner()

    @Test(.needsECH) func aFailedLookupOfECHConfigsNamesTheFlag() async throws {
        let doh = try WireDoH(records: nil)
        let result = try await dhttp.run(doh.flags + ["https://a.example.test:\(freePort())/"])
        #expect(result.status == 101)
        #expect(result.errors.contains("--ech false"))
    }

    @Test func theCommandNamesItsFlagAndTheLibraryItsOption() async throws {
        let server = try TestServer.answering { _ in Answer(200, ["Content-Encoding": "compress"], body: "x") }
        let errors = try await dhttp("--compressed", server.url()).errors
        #expect(errors.contains("drop --compressed") && !errors.contains("options."))
        let error = try await DirectClient.testing().failure(of: server.request())
        #expect(error.advice?.contains("options.decodesContent") == true)
    }

    @Test func aSettingWithoutAFlagLeavesTheRestOfTheAdvice() {
        let error = DirectError(.certificateWeak, "it is weak", advice: "Reissue it.", setting: .weakKeys)
        #expect(error.description == "it is weak. Reissue it. To accept that, allow .weakKeys for this name.")
        #expect(Failure(error).message == "it is weak. Reissue it.")
    }

    @Test func adviceThatACallerSetsReplacesAllOfIt() {
        var error = DirectError.deadlinePassed
        error.advice = "Come back later."
        #expect(error.advice == "Come back later.")
    }
}

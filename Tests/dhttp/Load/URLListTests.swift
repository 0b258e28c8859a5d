import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct URLListTests {
    private let scratch = try! Scratch()

    private func read(_ bytes: [UInt8], base: String? = "https://a.test/x?y") throws -> [String] {
        try URLList.urls(inFile: scratch.write("urls", bytes), base: base.map { try DirectURL($0) }).map(
            \.absoluteString)
    }

    static let utf16: [UInt8] = [0xFF, 0xFE] + "https://a.test/1\r\n/2?q=a,b\r\n".bytes.flatMap { [$0, 0] }

    @Test(arguments: [
        "https://a.test/1\n/2?q=a,b".bytes, "\u{FEFF}https://a.test/1\r\n\r\n/2?q=a,b\r\n\u{1A}".bytes,
        "# two\r  HTTPS://A.test/1\t\r\u{A0}/2?q=a,b\u{200B}\r".bytes, "\"https://a.test/1\"\n,,\n\"/2?q=a,b\"\n".bytes,
        utf16,
    ]) func listsAreReadAsPeopleSaveThem(bytes: [UInt8]) throws {
        #expect(try read(bytes) == ["https://a.test/1", "https://a.test/2?q=a,b"])
    }

    @Test(arguments: ["url", "a.test/1", "GET /1", "/1 200", "/1\t5", "/1;", "//b.test/", "https://", "ftp://a.test/"])
    func aDoubtfulLineIsRefusedByItsNumber(line: String) throws {
        let failure = try #require(throws: Failure.self) { try read("/fine\r\n\r\n\(line)".bytes) }
        #expect(failure.exitCode == 3)
        #expect(failure.message.hasPrefix("Line 3 of \"\(scratch["urls"])\""))
    }

    @Test func anEmptyListAndAPathWithoutABaseAreRefused() {
        #expect(#expect(throws: Failure.self) { try read("# nothing\n".bytes) }?.exitCode == 3)
        #expect(#expect(throws: Failure.self) { try read("/path".bytes, base: nil) }?.exitCode == 3)
    }
}

import DirectHTTP
import Testing

/// Expects `body` to throw an error with this code.
func expectError(
    _ code: DirectError.Code, _ comment: Comment? = nil, sourceLocation: SourceLocation = #_sourceLocation,
    _ body: () throws -> some Any
) {
    let error = #expect(throws: DirectError.self, comment, sourceLocation: sourceLocation) { try body() }
    #expect(error?.code == code, comment, sourceLocation: sourceLocation)
}

/// The error that `body` throws.
func failure(sourceLocation: SourceLocation = #_sourceLocation, _ body: () async throws -> some Any) async throws
    -> DirectError
{
    try await #require(throws: DirectError.self, sourceLocation: sourceLocation) { _ = try await body() }
}

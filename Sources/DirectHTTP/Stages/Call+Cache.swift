extension Call {
    mutating func consultCache(_ request: DirectRequest) async throws -> Reply { try await fetch(request) }
}

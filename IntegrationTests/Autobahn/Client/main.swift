// Echoes each case of the Autobahn suite at the URL that it is given. Most end in an error on purpose. The suite judges.
import DirectHTTP

let client = DirectClient()

@MainActor func open(_ path: String) async throws -> DirectWebSocket {
    var options = DirectWebSocket.Options()
    options.offersCompression = true
    return try await client.openWebSocket(DirectRequest(url: CommandLine.arguments[1] + path), options: options)
}

guard case .text(let text)? = try await open("/getCaseCount").receive(), let count = Int(text) else {
    fatalError("The suite did not say how many cases it has.")
}
for number in 0..<count {
    let socket = try await open("/runCase?case=\(number + 1)&agent=DirectHTTP")
    do { for try await message in socket { try await socket.send(message) } } catch {}
    try? await socket.close()
}
for try await _ in try await open("/updateReports?agent=DirectHTTP") {}

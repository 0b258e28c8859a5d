/// What a server has agreed to in its answer to a WebSocket handshake.
package struct WebSocketTerms: Sendable, Equatable {
    /// RFC 7692, section 7.1. Inflating with the largest window suits whatever the server does.
    package struct Deflate: Sendable, Equatable {
        package var windowBits = 15
        package var keepsContext = true
    }

    package static let deflateOffer = "permessage-deflate; client_max_window_bits"

    package private(set) var subprotocol: String?
    package private(set) var deflate: Deflate?

    /// Throws for anything that `offer` did not propose.
    package init(answer: HeaderFields, to offer: HeaderFields) throws(DirectError) {
        func members(of name: String, in headers: HeaderFields) -> [ArraySlice<UInt8>] {
            headers.rawValues(name).flatMap { $0.split(separator: UInt8(ascii: ",")) }.map { $0.trimming() }.filter {
                !$0.isEmpty
            }
        }
        let chosen = members(of: "sec-websocket-protocol", in: answer)
        guard chosen.count <= 1, chosen.allSatisfy(members(of: "sec-websocket-protocol", in: offer).contains) else {
            throw .badHandshake("it chose a subprotocol that was not offered")
        }
        subprotocol = chosen.first.map { String(decoding: $0, as: UTF8.self) }
        let extensions = answer.tokens("sec-websocket-extensions")
        guard let agreed = extensions.first else { return }
        let parts = agreed.filter { !" \t\"".contains($0) }.split(separator: ";")
        guard extensions.count == 1, parts.first == "permessage-deflate", offer.contains("sec-websocket-extensions")
        else { throw .badHandshake("it chose an extension that was not offered") }
        deflate = try Self.deflate(parameters: parts.dropFirst())
    }

    private static func deflate(parameters: ArraySlice<Substring>) throws(DirectError) -> Deflate {
        var deflate = Deflate()
        var seen: Set<Substring> = []
        for parameter in parameters {
            let name = parameter.prefix { $0 != "=" }
            let bits = (8...15).first { parameter == "\(name)=\($0)" }
            switch (seen.insert(name).inserted ? name : "", bits) {
            case ("client_max_window_bits", let bits?): deflate.windowBits = bits
            case ("server_max_window_bits", .some): break
            case ("client_no_context_takeover", _) where name == parameter: deflate.keepsContext = false
            case ("server_no_context_takeover", _) where name == parameter: break
            default: throw .badHandshake("its terms for permessage-deflate are invalid")
            }
        }
        return deflate
    }
}

extension DirectError {
    package static func badHandshake(_ reason: String) -> DirectError {
        DirectError(.webSocketFailed, "the server's WebSocket handshake is wrong: \(reason)")
    }
}

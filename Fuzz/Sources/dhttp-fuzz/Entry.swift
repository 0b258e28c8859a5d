import Glibc

/// One way into the library, and what must hold of whatever comes out.
protocol FuzzTarget: SendableMetatype {
    static func run(_ input: inout Input)
}

private let targets: [String: any FuzzTarget.Type] = [
    "authentication": AuthenticationTarget.self,
    "cache": CacheTarget.self,
    "chunks": ChunksTarget.self,
    "command": CommandTarget.self,
    "cookies": CookiesTarget.self,
    "decoders": DecodersTarget.self,
    "dns": DNSTarget.self,
    "events": EventsTarget.self,
    "http1": HTTP1Target.self,
    "http2": HTTP2Target.self,
    "http3": HTTP3Target.self,
    "httpdns": HTTPDNSTarget.self,
    "load": LoadTarget.self,
    "loglist": LogListTarget.self,
    "proxy": ProxyTarget.self,
    "request": RequestTarget.self,
    "service": ServiceTarget.self,
    "url": URLTarget.self,
    "websocket": WebSocketTarget.self,
]

private let chosen: any FuzzTarget.Type = {
    guard let name = getenv("FUZZ_TARGET"), let target = targets[String(cString: name)] else {
        fail("FUZZ_TARGET must be one of \(targets.keys.sorted().joined(separator: ", "))")
    }
    return target
}()

/// libFuzzer calls this with each input.
@_cdecl("LLVMFuzzerTestOneInput")
public func testOneInput(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
    var input = Input(Array(UnsafeBufferPointer(start: start, count: count)))
    chosen.run(&input)
    return 0
}

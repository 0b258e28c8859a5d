import DirectHTTP
import Foundation

/// A DoH server in the wire form, which is the one that the command speaks.
struct WireDoH {
    let isDown: Latch
    let service: TestServer

    /// `records` has the data of the HTTPS records. With nil, their lookup fails.
    init(address: IPAddress = .loopback, records: [[UInt8]]? = [], port: UInt16 = 443) throws {
        let (name, isDown) = ("a.example.test", Latch())
        self.isDown = isDown
        service = try TestServer.service { request in
            let text = request.target.drop { $0 != "=" }.dropFirst().replacing("-", with: "+").replacing("_", with: "/")
            guard !isDown.value,
                let query = Data(base64Encoded: text + String(repeating: "=", count: -text.count & 3)).map(Array.init)
            else { return Answer(status: 503) }
            guard query.suffix(3) == [65, 0, 1] else {
                let addresses = WireDNS.asksForIPv4(query) ? [WireDNS.address(address, of: name)] : []
                return Answer(body: WireDNS.reply(to: query, addresses))
            }
            guard let records else { return Answer(status: 503) }
            let answers = records.map { WireDNS.record(of: "_\(port)._https.\(name)", type: 65, ttl: 60, data: $0) }
            return Answer(body: WireDNS.reply(to: query, answers))
        }
    }

    var flags: [String] { ["--doh-url", service.origin + "/q", "--no-system-dns"] }
}

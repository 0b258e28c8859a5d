import DirectHTTP
import Foundation

/// Writes DNS replies, without compression.
enum WireDNS {
    static func record(of owner: String, type: Int, ttl: Int, data: [UInt8]) -> [UInt8] {
        name(owner) + words([type, 1, ttl >> 16, ttl & 0xFFFF, data.count]) + data
    }

    static func address(_ address: IPAddress, of owner: String, ttl: Int = 60) -> [UInt8] {
        record(of: owner, type: address.family == .ipv4 ? 1 : 28, ttl: ttl, data: address.bytes)
    }

    static func alias(_ target: String, of owner: String, ttl: Int = 60) -> [UInt8] {
        record(of: owner, type: 5, ttl: ttl, data: name(target))
    }

    static func reply(to query: [UInt8], _ records: [[UInt8]], flags: Int = 0x8180) -> [UInt8] {
        Array(query[..<2]) + words([flags, 1, records.count, 0, 0]) + question(of: query) + records.flatMap(\.self)
    }

    static func asksForIPv4(_ query: [UInt8]) -> Bool { question(of: query).suffix(3) == [1, 0, 1] }

    /// Gives `a.example.test` the address 127.0.0.1.
    static func usualReply(to query: [UInt8]) -> [UInt8] {
        reply(to: query, asksForIPv4(query) ? [address(.loopback, of: "a.example.test")] : [])
    }

    private static func question(of query: [UInt8]) -> [UInt8] {
        Array(query[12...query[12...].firstIndex(of: 0)! + 4])
    }
    private static func words(_ values: [Int]) -> [UInt8] { values.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xFF)] } }

    private static func name(_ text: String) -> [UInt8] {
        text.split(separator: ".").flatMap { [UInt8($0.count)] + $0.utf8 } + [0]
    }
}

/// A UDP server on loopback that answers each query with any number of datagrams.
final class ScriptedDNSServer: Sendable {
    struct Query: Sendable {
        let bytes: [UInt8]
        let port: UInt16
    }

    let queries = Watched<[Query]>([])
    private let socket: TestSocket

    init(port: UInt16 = 0, _ answer: @escaping @Sendable ([UInt8]) -> [[UInt8]]) throws {
        socket = try TestSocket(boundTo: .loopback, port: port, kind: SOCK_DGRAM)
        Thread.detachNewThread { [socket, queries] in
            while true {
                var (buffer, count) = ([UInt8](repeating: 0, count: 2048), 0)
                let peer = TestSocket.endpoint(of: socket.descriptor) { descriptor, address, length in
                    repeat {
                        count = recvfrom(descriptor, &buffer, 2048, 0, address, length)
                    } while count < 0 && errno == EINTR
                    return count > 0 ? 0 : -1
                }
                guard let peer, case let query = Array(buffer.prefix(count)) else { return }
                queries.update { $0.append(Query(bytes: query, port: peer.port)) }
                for reply in answer(query) {
                    _ = peer.withSocketAddress {
                        sendto(socket.descriptor, reply, reply.count, Int32(MSG_NOSIGNAL), $0, $1)
                    }
                }
            }
        }
    }

    deinit { socket.shutDown() }

    var address: String { socket.local.description }
}

extension Daemon {
    /// unbound with one local zone, which refuses all else and so sends no query of its own. `port` speaks DoH if
    /// `overHTTPS` is set, and otherwise UDP and TCP.
    static func unbound(overHTTPS: Bool = false, records extra: [String] = []) async throws -> Daemon {
        try await Daemon("unbound") { scratch, port in
            let records =
                [
                    "example.test. 300 SOA ns.example.test. admin.example.test. 1 3600 600 86400 25",
                    "a.example.test. 120 A 127.0.0.1", "a.example.test. 90 AAAA ::1",
                    "four.example.test. 45 A 127.0.0.1",
                    "b.example.test. 70 CNAME edge.example.test.", "edge.example.test. 30 CNAME a.example.test.",
                    "loop.example.test. 30 CNAME loop.example.test.",
                ] + extra + (1...120).map { "many.example.test. 60 A 127.0.1.\($0)" }
            let https = """
                https-port: \(port)
                tls-service-pem: "\(try scratch.write("dns.pem", TestServer.serviceCertificate.pem))"
                tls-service-key: "\(try scratch.write("dns.key", TestServer.serviceCertificate.keyPEM))"
                """
            let configuration = """
                server:
                interface: 127.0.0.1@\(port)
                username: ""
                chroot: ""
                pidfile: ""
                directory: "\(scratch.path)"
                use-syslog: no
                so-reuseport: no
                do-ip6: no
                outgoing-range: 16
                incoming-num-tcp: 64
                module-config: "iterator"
                access-control: 127.0.0.0/8 refuse_non_local
                do-not-query-address: 0.0.0.0/0
                local-zone: "." refuse
                local-zone: "test." refuse
                local-zone: "example.test." static
                \(records.map { "local-data: \"\($0)\"" }.joined(separator: "\n"))
                \(overHTTPS ? https : "")

                """
            return ["-d", "-c", try scratch.write("unbound.conf", configuration)]
        }
    }
}

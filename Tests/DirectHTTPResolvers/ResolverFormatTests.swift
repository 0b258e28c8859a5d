import DirectHTTPFoundation
import DirectHTTPResolvers
import Testing

/// The formats alone, without sockets.
@Suite(.takesTurns) struct ResolverFormatTests {
    static let key = "000102030405060708090a0b0c0d0e0f"
    static let iv = "101112131415161718191a1b1c1d1e1f"
    static let sealed = "12cf259cc4f738cdbed557447a85eecb7a48d74d2de02f9b29a9365eb500d5b7"
    static let rfc8484Reply = VendorCrypto.bytes(
        hex: "00008180000100010000000003777777076578616d706c6503636f6d00001c0001"
            + "c00c001c000100000e7d001020010db8abcd00120001000200030004")

    let question = DNSQuestion(name: DomainName("a.test")!, family: .ipv4)

    func signature(_ target: AlibabaQuery.Target) -> String? { target.parameters.first { $0.0 == "s" }?.1 }

    @Test func alibabaSignaturesMatchTheVectors() throws {
        let names = ["www.aliyun.com", "www.taobao.com"].compactMap(DomainName.init)
        let v1 = try AlibabaQuery(account: "1", secret: "IAmASecret", api: .v1)
        #expect(signature(try v1.lookUp([names[0]], now: 1_534_315_800)) == "60c71e98b6d7fcbb366243e224eab457")
        #expect(signature(try v1.lookUp(names, now: 1_534_315_800)) == "12a3f6b1b14a46ca813ca6439beb59a4")
        let scheduling = try AlibabaQuery(account: "1", secret: "123456", api: .v1)
            .schedule(region: "cn", nonce: "abcdef2345", now: 1_632_912_282)
        #expect(signature(scheduling) == "de7be63a9f19cf11e9d455d7d4f23cb4")

        let v2 = try AlibabaQuery(account: "100000", secret: Self.key, api: .v2)
        let plain = try v2.lookUp(["a.example", "b.example"].compactMap(DomainName.init), now: 1_699_999_400)
        #expect(signature(plain) == "c5384617a088b266a0314c2d26659b93fd6c54db6260d45346ddf74f42056cb3")
        let encrypted = [
            ("v", "1.0"), ("m", "1"), ("id", "100000"), ("exp", "1700000000"), ("enc", Self.iv + Self.sealed),
        ]
        #expect(v2.v2Signature(of: encrypted) == "4bfd27c5ce9054b9655180b961ed3a1059d23ab939914f642dcb65b703d47a56")
    }

    @Test(arguments: [
        (BlockCipher.aes128CBC, VendorCrypto.bytes(hex: key), #"{"dn":"a.example"}"#, iv + sealed),
        (.aes128CBC, "0123456789abcdef".bytes, "a.example", iv + "6d6ce8aefc680d60c365f04519e66596"),
        (.desECB, "testkey1".bytes, "a.example", "baac101b2a68e309576c364cfe875275"),
    ])
    func ciphersMatchTheVectors(cipher: BlockCipher, key: [UInt8], plaintext: String, sealed: String) {
        let (iv, sealed) = (cipher == .desECB ? [] : VendorCrypto.bytes(hex: Self.iv), VendorCrypto.bytes(hex: sealed))
        #expect(cipher.seal(plaintext.bytes, key: key, iv: iv) == sealed)
        #expect(cipher.open(sealed, key: key) == plaintext.bytes)
        #expect(cipher.open(sealed.dropLast(), key: key) == nil)
        #expect(cipher.open([], key: key) == nil)
    }

    @Test func gcmNoticesAnyChangeAndNeverRepeatsAnIV() throws {
        let key = noise(16)
        let sealed = try #require(BlockCipher.aes128GCM.seal("name".bytes, key: key))
        #expect(BlockCipher.aes128GCM.open(sealed, key: key) == "name".bytes)
        #expect(BlockCipher.aes128GCM.seal("name".bytes, key: key) != sealed)
        for index in sealed.indices {
            var changed = sealed
            changed[index] ^= 1
            #expect(BlockCipher.aes128GCM.open(changed, key: key) == nil)
        }
    }

    @Test func theExamplesOfRFC8484AreWrittenAndRead() throws {
        let name = try #require(DomainName("WWW.example.com."))
        let query = DNSQuestion(name: name, family: .ipv4).message(id: 0, usesEDNS: false)
        #expect(Data(query).base64EncodedString() == "AAABAAABAAAAAAAAA3d3dwdleGFtcGxlA2NvbQAAAQAB")
        let question = DNSQuestion(name: name, family: .ipv6)
        let answer = try DNSReply(wire: Self.rfc8484Reply, id: 0, question: question)?.answer(to: question)
        #expect(answer?.addresses.map(\.description) == ["2001:db8:abcd:12:1:2:3:4"])
        #expect(answer?.lifetime == .seconds(3709))
        for count in Self.rfc8484Reply.indices {
            #expect(DNSReply(wire: Array(Self.rfc8484Reply.prefix(count)), id: 0, question: question) == nil)
        }
    }

    func answer(_ records: [UInt8]...) throws -> ResolverAnswer? {
        let reply = WireDNS.reply(to: question.message(id: 7, usesEDNS: false), records)
        return try DNSReply(wire: reply, id: 7, question: question)?.answer(to: question)
    }

    @Test func aliasesAreFollowedInAnyOrderAndStrangersIgnored() throws {
        let found = try answer(
            WireDNS.address(.loopback(3), of: "C.test", ttl: 300), WireDNS.address(.loopback(9), of: "stranger.test"),
            WireDNS.alias("c.TEST", of: "b.test", ttl: 20), WireDNS.alias("b.test", of: "a.test", ttl: 100))
        #expect(
            found == ResolverAnswer(addresses: [.loopback(3)], lifetime: .seconds(20), aliases: ["b.test", "c.test"]))
        #expect(try answer(WireDNS.address(.loopback, of: "a.test", ttl: 1 << 31))?.lifetime == .zero)
        expectError(.resolverFailed) {
            try answer(WireDNS.alias("b.test", of: "a.test"), WireDNS.alias("a.test", of: "b.test"))
        }
    }

    @Test func malformedRecordsAreRefused() throws {
        let record = Array(WireDNS.address(.loopback, of: "a.test").dropFirst(8))
        let pointerToItself: [UInt8] = [0xC0, 24]
        #expect(try answer([0xC0, 12] + record)?.addresses == [.loopback])
        #expect(try answer([6] + "a.test".bytes + [0] + record)?.addresses == [])
        for owner in [pointerToItself, [0xFF, 0xFF], [0x40, 0]] { #expect(try answer(owner + record) == nil) }
        #expect(try answer(WireDNS.record(of: "a.test", type: 1, ttl: 1, data: [127, 0, 0, 1, 0])) == nil)
    }

    @Test(arguments: [
        ("127.0.0.1;127.0.0.2", "127.0.0.1 127.0.0.2", 60), ("127.0.0.1,120\r\n", "127.0.0.1", 120),
        ("127.0.0.1,120-::1;::2,30", "127.0.0.1 ::1 ::2", 30), ("My-Host.test.:0-::1,30|127.0.0.9", "::1", 30),
        ("my-host.test.:127.0.0.1,90-0,5", "127.0.0.1", 90), ("", "", 60), ("0", "", 60), ("my-host.test.:0-0", "", 60),
        ("my-host.test.:|127.0.0.9", "", 60), ("my-host.test.|127.0.0.9", "", 60),
    ])
    func everyShapeOfTencentsReplyIsRead(body: String, addresses: String, seconds: Int) throws {
        let answer = try TencentReply.parse(body.bytes, names: [DomainName("my-host.test")!])["my-host.test"]
        #expect(answer?.addresses.map(\.description).joined(separator: " ") == addresses)
        #expect(answer?.lifetime == .seconds(seconds))
    }

    @Test func alibabasBatchEntriesAreMergedByHost() throws {
        let body = """
            {"dns":[{"host":"a.test","type":1,"ips":["127.0.0.1"],"ttl":50},{"host":"b.test"},
            {"host":"A.test","type":28,"ips":["::1"],"ttl":9223372036854775807}]}
            """
        let answers = try AlibabaReply.v1(body.bytes)
        #expect(answers["a.test"] == ResolverAnswer(addresses: [.loopback, .loopback6], lifetime: .seconds(50)))
        #expect(answers["b.test"]?.addresses == [])
    }

    @Test func damagedRepliesAreReadOrRefusedAndNeverTrap() {
        let question = DNSQuestion(name: DomainName("www.example.com")!, family: .ipv6)
        let samples: [(bytes: [UInt8], read: ([UInt8]) throws -> Any?)] = [
            (Self.rfc8484Reply, { try DNSReply(wire: $0, id: 0, question: question)?.answer(to: question) }),
            (
                #"{"Status":0,"Answer":[{"name":"www.example.com.","type":28,"TTL":9,"data":"::1"}]}"#.bytes,
                { try DNSReply(json: $0)?.answer(to: question) }
            ),
            (
                #"{"data":{"answers":[{"dn":"a.test","v4":{"ips":["127.0.0.1"],"ttl":9}}]}}"#.bytes,
                { try AlibabaReply.v2($0, key: nil) }
            ),
            (#"{"service_ip":["127.0.0.1"],"service_ip_port":[65535]}"#.bytes, { try AlibabaReply.schedule($0) }),
            (
                "a.test.:127.0.0.1;127.0.0.2,120-::1,30|::2".bytes,
                { try TencentReply.parse($0, names: [question.name]) }
            ),
            ("127.0.0.1 a.test b.test # c\n::1 a.test\n".bytes, { try HostsResolver(contents: $0, of: "a sample") }),
        ]
        var random = SeededGenerator(seed: 4)
        for (bytes, read) in samples {
            let accepted = (0..<400).count { _ in
                var damaged = bytes
                for _ in 0..<Int.random(in: 1...3, using: &random) {
                    damaged[Int.random(in: bytes.indices, using: &random)] =
                        Bool.random(using: &random)
                        ? .random(in: 0...255, using: &random) : bytes.randomElement(using: &random)!
                }
                return (try? read(damaged)) != nil
            }
            #expect((1..<400).contains(accepted))
        }
    }

    // MARK: Hosts

    static let hosts =
        "# Comment\n\n127.0.0.1\ta.test  B.Test. # both\nfe80::1%lo0 a.test\n  ::1 a.test\n127.0.0.1 a.test"

    static let savedForms: [[UInt8]] = [
        hosts.bytes, "\u{FEFF}\(hosts.replacing("\n", with: "\r\n"))".bytes, hosts.uppercased().bytes,
        "\u{FEFF}\(hosts)".utf16.flatMap { [UInt8($0 & 0xFF), UInt8($0 >> 8)] },
    ]

    @Test(arguments: savedForms)
    func aHostsFileIsReadHoweverItWasSaved(contents: [UInt8]) throws {
        let scratch = try Scratch()
        let resolver = try HostsResolver(file: scratch.write("hosts", contents))
        let answers = ["a.test.", "b.test", "both"].map { resolver.resolve($0).addresses }
        #expect(answers == [[.loopback, .loopback6], [.loopback], []])
        withExtendedLifetime(scratch) {}
    }

    @Test(arguments: ["a.test 127.0.0.1", "127.0.0.256 a.test", "127.0.0.1 a.test,b.test", "127.0.0.1 *.test"])
    func aBadLineOfAHostsFileIsNamed(line: String) {
        let error = #expect(throws: DirectError.self) { try HostsResolver(contents: "\r\n\(line)".bytes, of: "hosts") }
        #expect(error?.reason.hasPrefix("line 2 of hosts") == true)
    }

    @Test func aStaticMapLeavesOtherNamesToTheNextResolver() async throws {
        let server = try TestServer.answering()
        let client = DirectClient.resolving(
            with: try HostsResolver(["A.example.test.": [.loopback]]), ScriptedResolver("next", [.loopback]))
        #expect(try await client.send(server.byName()).metrics.resolver == "hosts")
        #expect(try await client.send(server.byName(host: "b.example.test")).metrics.resolver == "next")
    }
}

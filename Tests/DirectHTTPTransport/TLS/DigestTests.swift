import DirectHTTP
import Testing

@Suite(.takesTurns) struct MissingDigestTests {
    /// FIPS mode without its provider leaves OpenSSL with no algorithm, and cleartext still works.
    @Test func cacheEntriesStayApartWhenOpenSSLIsConfiguredWithoutSHA256() async throws {
        let (dhttp, cache) = (CommandRunner(), try Scratch())
        let server = try TestServer.answering(tls: nil) {
            Answer(200, ["Cache-Control": "max-age=60"], body: $0.target)
        }
        let configuration = try dhttp.scratch.write(
            "openssl.cnf", "openssl_conf = a\n[a]\nalg_section = b\n[b]\ndefault_properties = fips=yes\n")
        for path in ["/a", "/b", "/a", "/b"] {
            let result = try await Program.dhttp.run(
                ["--cache-dir", cache.path, "--ip", "127.0.0.1", server.url(path)],
                environment: ["OPENSSL_CONF": configuration])
            #expect(result.text == path)
        }
        #expect(server.requests.count == 2)
        withExtendedLifetime((dhttp, cache)) {}
    }
}

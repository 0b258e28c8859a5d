import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct KeepAliveHeaderTests {
    @Test(arguments: [
        ("timeout=2", 1000), ("timeout=1", 500), ("timeout=0", 0), ("timeout=5, max=100", 4000),
        ("max=100;TIMEOUT = \"5\"", 4000), ("timeout=5.9", 4000), ("timeout=5s", 4000), (",,timeout=05,", 4000),
        ("timeout=9, timeout=3, timeout=7", 2000), ("timeout=5, max=1", 0), ("max=0, timeout=5", 0),
    ])
    func theTimeoutEndsBeforeTheServers(value: String, milliseconds: Int) {
        let headers: HeaderFields = ["KEEP-ALIVE": value, "Keep-Alive": "timeout=60"]
        #expect(headers.keepAliveTimeout == .milliseconds(milliseconds))
    }

    @Test(arguments: [
        "", "=", "300", "timeout", "timeout=", "timeout=-1", "timeout=never", "x-timeout=1", "max=2",
        "timeout=9000000000000000000", "timeout=99999999999999999999",
    ])
    func otherValuesSetNoLimit(value: String) {
        let headers: HeaderFields = ["Keep-Alive": value, "Upgrade": "timeout=1"]
        #expect(headers.keepAliveTimeout == .forever)
    }
}

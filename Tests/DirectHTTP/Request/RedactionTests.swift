import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct RedactionTests {
    func everyDescription(of value: Any) -> String {
        var dumped = ""
        dump(value, to: &dumped)
        return "\(value) \(String(reflecting: value)) \(dumped)"
    }

    @Test func noDescriptionShowsAQueryValueAHeaderOrABody() async throws {
        let server = try TestServer.answering { _ in
            Answer(200, ["X-Renewed": "s3cret", "Content-Location": "//u:s3cret@b.test/?s3cret"], body: "s3cret")
        }
        var request = try server.request(
            "/items?token=s3cret&s3cret#s3cret", method: .post, body: .form([("a", "s3cret")]))
        request.headerFields = ["X-Tenant-Pass": "s3cret", "Accept": "text/plain"]
        let events = Watched<[ClientEvent]>([])
        request.options.observer = { event in events.update { $0.append(event) } }
        // An event holds its request, and so this observer.
        defer { events.update { $0 = [] } }
        let response = try await DirectClient.testing().send(request)
        let values: [Any] = [
            request, request.url, request.body as Any, request.headerFields[0], response, response.head, events.value,
            FormPart(name: "a", value: "s3cret"), InterceptedResponse(head: response.head, body: "s3cret".bytes),
        ]
        for text in values.map(everyDescription) {
            #expect(!text.contains("s3cret"))
            #expect(!text.contains("115, 51, 99"))
            #expect(!text.contains("- 115\n"))
        }
        for shown in ["POST", "/items?token=", "X-Tenant-Pass", "text/plain"] { #expect("\(request)".contains(shown)) }
    }

    @Test func verboseOutputShowsNoSecret() async throws {
        let server = try TestServer.answering(tls: nil) { _ in .redirect(to: "//u:s3cret@b.example.test/?key=s3cret") }
        let arguments = ["-v", "-H", "X-Tenant-Pass: s3cret", server.url("/?token=s3cret", host: "127.0.0.1")]
        let hidden = try await Program.dhttp.run(arguments).errors
        #expect(hidden.contains("> GET /?token=<hidden> HTTP/1.1"))
        #expect(!hidden.contains("s3cret"))
        #expect(try await Program.dhttp.run(arguments + ["--show-secrets"]).errors.contains("> X-Tenant-Pass: s3cret"))
    }

    @Test func aMistypedHeaderIsNotQuoted() async throws {
        let result = try await Program.dhttp.run(["-H", "Authorization Bearer s3cret:y", "http://127.0.0.1:1/"])
        #expect(result.status == 2)
        #expect(result.errors.contains("Authorization"))
        #expect(!result.errors.contains("s3cret"))
    }
}

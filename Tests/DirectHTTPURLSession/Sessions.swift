import DirectHTTPURLSession
import Testing

/// Sends the two test names to loopback, and can reach nothing else.
class LoopbackProtocol: DirectURLProtocol {
    private static let stored = makeClient { _ in }

    override class var directClient: DirectClient { stored }

    static func makeClient(_ change: (inout DirectClient.Configuration) -> Void) -> DirectClient {
        DirectClient.testing { configuration in
            for host in ["a.example.test", "b.example.test"] {
                #expect(throws: Never.self) { try configuration.routes.add(host: host, addresses: [.loopback]) }
            }
            change(&configuration)
        }
    }
}

/// The three ways in which a program gets a task's result.
enum CallStyle: CaseIterable, Sendable {
    case async, handler, delegate
}

enum TaskKind: Sendable {
    case data, download
    case upload([UInt8])
    case uploadFile(String)
}

struct TaskOutcome: Sendable {
    var body: [UInt8] = []
    var response: HTTPURLResponse?
    var error: (any Error)?

    var code: URLError.Code? { (error as? URLError)?.code }
    var cause: DirectError? { (error as? URLError)?.userInfo[NSUnderlyingErrorKey] as? DirectError }
}

extension TaskOutcome {
    init(_ data: Data?, _ response: URLResponse?, _ error: (any Error)? = nil) {
        self.init(body: Array(data ?? Data()), response: response as? HTTPURLResponse, error: error)
    }

    init(file: URL?, _ response: URLResponse?, _ error: (any Error)? = nil) {
        self.init(file.flatMap { try? Data(contentsOf: $0) }, response, error)
        if let file { try? FileManager.default.removeItem(at: file) }
    }
}

/// A delegate that notes what it is told.
final class SessionRecorder: NSObject, URLSessionDataDelegate, URLSessionDownloadDelegate {
    struct Log: Sendable {
        var outcome = TaskOutcome()
        var completions = 0
        var redirects: [Int] = []
        var sent: [Int64] = [0, 0, 0]
        var written: [Int64] = [0, 0, 0]
    }

    let log = Watched(Log())
    private let redirect: @Sendable (URLRequest) -> URLRequest?
    private let stream: [UInt8]?

    init(stream: [UInt8]? = nil, redirect: @escaping @Sendable (URLRequest) -> URLRequest? = { $0 }) {
        self.stream = stream
        self.redirect = redirect
    }

    func outcome() async throws -> TaskOutcome {
        try await log.wait { $0.completions > 0 }
        return log.value.outcome
    }

    func complete(with outcome: TaskOutcome) {
        log.update { ($0.outcome, $0.completions) = (outcome, $0.completions + 1) }
    }

    func urlSession(
        _ session: URLSession, dataTask: URLSessionDataTask, didReceive response: URLResponse,
        completionHandler: @escaping @Sendable (URLSession.ResponseDisposition) -> Void
    ) {
        log.update { $0.outcome.response = response as? HTTPURLResponse }
        completionHandler(.allow)
    }

    func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
        log.update { log in data.withUnsafeBytes { log.outcome.body += $0 } }
    }

    func urlSession(_ session: URLSession, downloadTask: URLSessionDownloadTask, didFinishDownloadingTo location: URL) {
        log.update { $0.outcome = TaskOutcome(file: location, downloadTask.response) }
    }

    func urlSession(
        _ session: URLSession, downloadTask: URLSessionDownloadTask, didWriteData count: Int64,
        totalBytesWritten: Int64,
        totalBytesExpectedToWrite: Int64
    ) {
        log.update { $0.written = [$0.written[0] + count, totalBytesWritten, totalBytesExpectedToWrite] }
    }

    func urlSession(
        _ session: URLSession, task: URLSessionTask, didSendBodyData count: Int64, totalBytesSent: Int64,
        totalBytesExpectedToSend: Int64
    ) {
        log.update { $0.sent = [$0.sent[0] + count, totalBytesSent, totalBytesExpectedToSend] }
    }

    func urlSession(
        _ session: URLSession, task: URLSessionTask,
        needNewBodyStream completionHandler: @escaping @Sendable (InputStream?) -> Void
    ) {
        completionHandler(stream.map { InputStream(data: Data($0)) })
    }

    func urlSession(
        _ session: URLSession, task: URLSessionTask, willPerformHTTPRedirection response: HTTPURLResponse,
        newRequest request: URLRequest, completionHandler: @escaping @Sendable (URLRequest?) -> Void
    ) {
        log.update { $0.redirects.append(response.statusCode) }
        completionHandler(redirect(request))
    }

    func urlSession(_ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
        log.update { ($0.outcome.error, $0.completions) = (error, $0.completions + 1) }
    }
}

extension URLSession {
    /// Has cookie storage of its own, and none of Foundation's protocols unless `change` adds them.
    static func adapted(
        _ adapter: DirectURLProtocol.Type = LoopbackProtocol.self, delegate: SessionRecorder? = nil,
        _ change: (URLSessionConfiguration) -> Void = { _ in }
    ) -> URLSession {
        let configuration = URLSessionConfiguration.ephemeral
        configuration.protocolClasses = [adapter]
        change(configuration)
        return URLSession(configuration: configuration, delegate: delegate, delegateQueue: nil)
    }

    /// Runs a task to its end. With `.delegate` it reports to the session's recorder, or else runs in a twin that has one.
    func run(_ request: URLRequest, as kind: TaskKind = .data, by style: CallStyle = .async) async throws -> TaskOutcome
    {
        switch style {
        case .async:
            do { return try await call(request, as: kind) } catch { return TaskOutcome(error: error) }
        case .handler:
            let recorder = SessionRecorder()
            task(request, as: kind, handler: recorder.complete).resume()
            return try await recorder.outcome()
        case .delegate:
            guard let recorder = delegate as? SessionRecorder else {
                return try await URLSession(
                    configuration: configuration, delegate: SessionRecorder(), delegateQueue: nil
                )
                .run(request, as: kind, by: style)
            }
            task(request, as: kind).resume()
            return try await recorder.outcome()
        }
    }

    private func call(_ request: URLRequest, as kind: TaskKind) async throws -> TaskOutcome {
        let result: (data: Data, response: URLResponse)
        switch kind {
        case .data: result = try await data(for: request)
        case .upload(let bytes): result = try await upload(for: request, from: Data(bytes))
        case .uploadFile(let path): result = try await upload(for: request, fromFile: URL(fileURLWithPath: path))
        case .download:
            let (file, response) = try await download(for: request)
            return TaskOutcome(file: file, response)
        }
        return TaskOutcome(result.data, result.response)
    }

    private func task(_ request: URLRequest, as kind: TaskKind, handler: @escaping @Sendable (TaskOutcome) -> Void)
        -> URLSessionTask
    {
        switch kind {
        case .data: dataTask(with: request) { handler(TaskOutcome($0, $1, $2)) }
        case .download: downloadTask(with: request) { handler(TaskOutcome(file: $0, $1, $2)) }
        case .upload(let bytes): uploadTask(with: request, from: Data(bytes)) { handler(TaskOutcome($0, $1, $2)) }
        case .uploadFile(let path):
            uploadTask(with: request, fromFile: URL(fileURLWithPath: path)) { handler(TaskOutcome($0, $1, $2)) }
        }
    }

    private func task(_ request: URLRequest, as kind: TaskKind) -> URLSessionTask {
        switch kind {
        case .data: dataTask(with: request)
        case .download: downloadTask(with: request)
        case .upload(let bytes): uploadTask(with: request, from: Data(bytes))
        case .uploadFile(let path): uploadTask(with: request, fromFile: URL(fileURLWithPath: path))
        }
    }
}

extension URLRequest {
    init(_ url: String, method: String = "GET", _ change: (inout URLRequest) -> Void = { _ in }) throws {
        self.init(url: try #require(URL(string: url)))
        httpMethod = method
        change(&self)
    }
}

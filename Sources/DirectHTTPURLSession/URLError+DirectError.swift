extension URLError {
    init(wrapping error: any Error, url: URL?) {
        var info: [String: Any] = [NSUnderlyingErrorKey: error, NSLocalizedDescriptionKey: "\(error)"]
        info[NSURLErrorFailingURLErrorKey] = url
        let code = (error as? DirectError).flatMap { Code(rawValue: $0.urlErrorCode) } ?? (error as? URLError)?.code
        self.init(code ?? .unknown, userInfo: info)
    }
}

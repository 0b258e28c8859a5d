#if canImport(FoundationNetworking)
    /// One task's request, from its body to the delivery of its response.
    struct Load: Sendable {
        private static let defaultMaxBodyBytes = 64 << 20

        private let link: TaskLink
        private let client: DirectClient
        private let hops: Hops
        private let download: DownloadFile?

        /// Runs on the task's work queue, and refuses what cannot work before anything is sent.
        init(_ request: URLRequest, link: TaskLink, client: DirectClient, owner: URLProtocol) throws {
            self.link = link
            self.client = client
            hops = Hops(request, link: link, options: client.configuration.options)
            guard link.session.configuration.connectionProxyDictionary?.isEmpty ?? true else {
                throw DirectError(
                    .invalidConfiguration, "the session's connectionProxyDictionary cannot be honoured",
                    advice: "Remove it, and set options.proxies on the client.")
            }
            switch link.task {
            case is URLSessionDataTask:
                download = nil
            case is URLSessionDownloadTask:
                let file = DownloadFile()
                try owner.setDownloadLocation(file.location)
                download = file
            default:
                throw DirectError(
                    .unsupportedScheme, "only data, upload and download tasks can be sent through DirectURLProtocol",
                    advice: "For a WebSocket with the client's routes and trust, use DirectClient.openWebSocket.")
            }
        }

        func run() async {
            do {
                let (response, data) = try await client.stream(hops.first()) { head, body in
                    let response = try hops.receive(head)
                    if download != nil {
                        try head.checkRange(hops.range, decodes: client.configuration.options.decodesContent ?? true)
                    }
                    return (response, try await deliver(response, body: body))
                }
                try await link.conclude { owner in
                    // A completion handler gets only the last piece that was passed here, so there is only one.
                    if let data { owner.client?.urlProtocol(owner, didLoad: data) }
                    response.hidingChallenge { owner.client?.urlProtocolDidFinishLoading(owner) }
                }
                if !link.internals.hasCompletionHandler, !(link.listener is any URLSessionDownloadDelegate) {
                    download?.remove()
                }
            } catch {
                download?.remove()
                let failure = URLError(wrapping: error, url: hops.url)
                try? await link.conclude { $0.client?.urlProtocol($0, didFailWithError: failure) }
            }
        }

        /// Returns the body if a completion handler waits for it.
        private func deliver(_ response: HTTPURLResponse, body: StreamedBody) async throws -> Data? {
            link.post { $0.client?.urlProtocol($0, didReceive: response, cacheStoragePolicy: .notAllowed) }
            if let download {
                try await save(body, of: response, to: download)
            } else if link.internals.hasCompletionHandler {
                let limit = client.configuration.options.maxBodyBytes ?? Self.defaultMaxBodyBytes
                return Data(try await body.collect(upTo: limit))
            } else {
                try await forward(body)
            }
            return nil
        }

        private func forward(_ body: StreamedBody) async throws {
            for try await chunk in body {
                link.post { $0.client?.urlProtocol($0, didLoad: Data(chunk)) }
                // Foundation has queued the delegate's call, and this follows it.
                try await link.tellDelegate {}
            }
        }

        private func save(_ body: StreamedBody, of response: HTTPURLResponse, to download: DownloadFile) async throws {
            let file = try download.create()
            var written: Int64 = 0
            for try await chunk in body {
                try await download.append(chunk, to: file)
                written += Int64(chunk.count)
                guard let delegate = link.listener as? any URLSessionDownloadDelegate,
                    let task = link.task as? URLSessionDownloadTask
                else { continue }
                try await link.tellDelegate { [written] in
                    delegate.urlSession(
                        link.session, downloadTask: task, didWriteData: Int64(chunk.count), totalBytesWritten: written,
                        totalBytesExpectedToWrite: response.expectedContentLength)
                }
            }
            try await download.finish(file)
        }
    }
#endif

#if canImport(FoundationNetworking)
    extension DirectRequest.Body {
        /// The body of an upload task, or else of the request. Nil if there is none.
        init?(of request: URLRequest, upload: TaskInternals.Upload?, link: TaskLink) async throws {
            switch upload {
            case .data(let data):
                self = .bytes(
                    data.regions.reduce(into: [UInt8]()) { bytes, region in region.withUnsafeBytes { bytes += $0 } })
            case .file(let url):
                guard url.isFileURL else {
                    throw DirectError(.requestBodyFailed, "the file to upload needs a file URL")
                }
                self = try .file(url.path)
            case .streamFromDelegate:
                self.init(startingWith: try await BodyStream.fromDelegate(link), link: link)
            case nil:
                if let stream = request.httpBodyStream {
                    self.init(startingWith: try BodyStream(stream), link: link)
                } else if let data = request.httpBody, !data.isEmpty {
                    self = .bytes(data)
                } else {
                    return nil
                }
            }
        }

        private init(startingWith first: BodyStream, link: TaskLink) {
            let replacement: BodyStream.Supplier = { try await BodyStream.fromDelegate(link) }
            self.init(startingWith: first, replacement: link.streamSupplier == nil ? nil : replacement)
        }
    }

    extension BodyStream {
        fileprivate static func fromDelegate(_ link: TaskLink) async throws -> BodyStream {
            let missing = DirectError(
                .requestBodyFailed, "the request needs a body stream and no delegate gave one",
                advice: "Implement urlSession(_:task:needNewBodyStream:).")
            guard let delegate = link.streamSupplier else { throw missing }
            let answer: Result<BodyStream, any Error> = try await link.askDelegate { reply in
                delegate.urlSession(link.session, task: link.task) { stream in
                    reply(stream.map { stream in Result { try BodyStream(stream) } } ?? .failure(missing))
                }
            }
            return try answer.get()
        }
    }
#endif

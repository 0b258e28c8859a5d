extension Call {
    /// Whatever the client answered last is left in `opened`, for the caller to free even if it is not returned.
    func intercept(_ request: DirectRequest, from index: Int = 0, opened: inout (any BodySource)?) async throws
        -> InterceptedResponse
    {
        guard index == engine.interceptors.count else {
            var inner: StreamedBody?
            var response = try await engine.interceptors[index].intercept(request) {
                let response = try await intercept($0, from: index + 1, opened: &opened)
                inner = response.body
                return response
            }
            guard !response.body.isBegun else { throw response.body.explain(DirectError.secondReader) }
            if let inner, let bytes = response.body.source as? BytesBody, bytes !== inner.source {
                response.body.source = BytesBody(bytes, replacing: inner.source.summary)
                response.body.record = inner.record
            }
            return response
        }
        opened.take()?.close()
        var call = Call(request, continuing: self)
        let response = try await call.open(request)
        opened = response.body.source
        return response
    }
}

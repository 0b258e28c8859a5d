extension HTTPURLResponse {
    static func make(from head: ResponseHead, url: URL) throws -> HTTPURLResponse {
        let status = head.status.code
        let version = "\(head.version)"
        let headers = head.headerFields.joinedByName
        #if canImport(FoundationNetworking)
            if status == 401,
                let response = UnauthorizedResponse(
                    url: url, statusCode: status, httpVersion: version, headerFields: headers)
            {
                return response
            }
        #endif
        let response = HTTPURLResponse(url: url, statusCode: status, httpVersion: version, headerFields: headers)
        guard let response else { throw DirectError(.invalidResponse, "Foundation cannot represent the response") }
        return response
    }
}

extension HeaderFields {
    /// Foundation keeps one value per name.
    var joinedByName: [String: String] {
        let groups = Dictionary(grouping: self) { $0.name.lowercased() }.values
        return Dictionary(uniqueKeysWithValues: groups.map { ($0[0].name, $0.map(\.value).joined(separator: ", ")) })
    }
}

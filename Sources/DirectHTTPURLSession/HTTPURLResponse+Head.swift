import Foundation
import FoundationNetworking
import Synchronization

extension HTTPURLResponse {
    static func make(from head: ResponseHead, url: URL) throws -> HTTPURLResponse {
        let status = head.status.code
        let version = "\(head.version)"
        let headers = head.headerFields.joinedByName
        let response =
            status == 401
            ? UnauthorizedResponse(url: url, statusCode: status, httpVersion: version, headerFields: headers)
            : HTTPURLResponse(url: url, statusCode: status, httpVersion: version, headerFields: headers)
        guard let response else { throw DirectError(.invalidResponse, "Foundation cannot represent the response") }
        return response
    }

    /// Foundation answers a finished 401 itself: it sends the credentials through libcurl, past the client's routes
    /// and trust, or never completes the task if it has none. It does neither for a response without a URL.
    func hidingChallenge(during finish: () -> Void) {
        guard let response = self as? UnauthorizedResponse else { return finish() }
        response.blindThread.withLock { $0 = pthread_self() }
        finish()
        response.blindThread.withLock { $0 = nil }
    }
}

/// Unchecked, as its superclass is: the one thing that changes is behind a lock.
private final class UnauthorizedResponse: HTTPURLResponse, @unchecked Sendable {
    /// Only one thread misses the URL, since a delegate may be reading it on another.
    let blindThread = Mutex<pthread_t?>(nil)

    override var url: URL? { blindThread.withLock { $0 } == pthread_self() ? nil : super.url }
}

extension HeaderFields {
    /// Foundation keeps one value per name.
    var joinedByName: [String: String] {
        let groups = Dictionary(grouping: self) { $0.name.lowercased() }.values
        return Dictionary(uniqueKeysWithValues: groups.map { ($0[0].name, $0.map(\.value).joined(separator: ", ")) })
    }
}

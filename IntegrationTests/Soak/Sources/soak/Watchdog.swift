import Foundation
import Synchronization

/// Fails the run when one step takes far longer than all its timeouts together. It has a thread of its own, so it
/// works when the cooperative pool or Dispatch is what hangs.
final class Watchdog: Sendable {
    /// One line of work, which is watched for as long as it lives.
    final class Post: Sendable {
        fileprivate let name: String
        fileprivate let idleSeconds = Atomic(0)

        fileprivate init(_ name: String) { self.name = name }

        func progressed() { idleSeconds.store(0, ordering: .relaxed) }
    }

    private struct Entry {
        weak var post: Post?
    }

    private let entries = Mutex<[Entry]>([])

    init(timeout seconds: Int) {
        Thread.detachNewThread { [self] in
            while true {
                sleep(1)
                for post in entries.withLock({ $0.compactMap(\.post) })
                where post.idleSeconds.add(1, ordering: .relaxed).newValue > seconds {
                    fail("\(post.name) has hung for \(seconds) s")
                }
            }
        }
    }

    func watch(_ name: String) -> Post {
        let post = Post(name)
        entries.withLock { $0.append(Entry(post: post)) }
        return post
    }
}

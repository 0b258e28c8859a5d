import Synchronization

/// How many bytes a cache folder holds, kept as a decimal number in a file beside the entries, so that no writer has to
/// measure the folder. Processes can lose each other's updates, which the next sweep corrects. Its calls block.
final class DiskUsage: Sendable {
    static let fileName = ".usage"

    private let path: String
    private let lock = Mutex(())

    init(in folder: String) { path = "\(folder)/\(Self.fileName)" }

    /// Returns the new total, or nil if the folder has yet to be measured.
    @discardableResult func add(_ change: Int) -> Int? { update { $0.map { $0 + change } } }

    /// Runs `measure` unless another thread or process is known to be at it. What is written meanwhile is added to its result.
    func remeasure(_ measure: () -> Int?) {
        try? open().ifLockIsFree {
            let before = add(0)
            guard let measured = measure() else { return }
            _ = update { measured + ($0 ?? 0) - (before ?? 0) }
        }
    }

    private func open() throws(SystemError) -> File {
        try File(path, [.readWrite, .create, .noFollow], mode: 0o600)
    }

    private func update(_ change: (Int?) -> Int?) -> Int? {
        lock.withLock { _ in
            guard let file = try? open() else { return 0 }
            let known = (try? file.read(upTo: 18, at: 0))?.trimming().decimalValue
            guard let total = change(known).map({ max(0, $0) }) else { return nil }
            try? file.write(Array(("\(total)" + String(repeating: " ", count: 18)).utf8.prefix(18)))
            return total
        }
    }
}

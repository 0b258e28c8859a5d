import Foundation
import Synchronization

/// How long a test waits for something that should happen at once, before it gives up instead of hanging.
let testTimeout: TimeInterval = ProcessInfo.processInfo.environment["TEST_TIMEOUT"].flatMap { Double($0) } ?? 30

struct GaveUp: Error {
    var what = "waiting"
}

/// A value that threads share and that can be waited on, from a server's thread or from a test.
///
/// Unchecked: `stored` is touched only under `condition`.
final class Watched<Value: Sendable>: @unchecked Sendable {
    private let condition = NSCondition()
    private var stored: Value

    init(_ value: Value) { stored = value }

    var value: Value { condition.withLock { stored } }

    @discardableResult func update<Result>(_ change: (inout Value) -> Result) -> Result {
        condition.withLock {
            defer { condition.broadcast() }
            return change(&stored)
        }
    }

    func block(until isMet: (Value) -> Bool) throws {
        let deadline = Date() + testTimeout
        try condition.withLock {
            while !isMet(stored) {
                guard condition.wait(until: deadline) else { throw GaveUp(what: "at \(stored)") }
            }
        }
    }

    func wait(until isMet: @escaping @Sendable (Value) -> Bool) async throws {
        try await onThread { try self.block(until: isMet) }
    }
}

typealias Latch = Watched<Bool>

extension Watched<Bool> {
    convenience init() { self.init(false) }

    func open() { update { $0 = true } }
    func block() throws { try block { $0 } }
    func wait() async throws { try await wait { $0 } }
}

/// Keeps blocking work off the cooperative pool, which has only as many threads as there are cores.
func onThread<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await withCheckedThrowingContinuation { continuation in
        Thread.detachNewThread { continuation.resume(with: Result(catching: work)) }
    }
}

/// SplitMix64, so that a failing property test fails again.
struct SeededGenerator: RandomNumberGenerator {
    var state: UInt64

    init(seed: Int) { state = UInt64(seed) }

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        var value = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
        value = (value ^ (value >> 27)) &* 0x94D0_49BB_1331_11EB
        return value ^ (value >> 31)
    }
}

/// Bytes that do not compress, and in which a misplaced piece shows.
func noise(_ count: Int, seed: Int = 1) -> [UInt8] {
    var generator = SeededGenerator(seed: seed)
    // A debug build's `map` over a range is slow enough to starve the tests that run beside this one.
    return [UInt8](unsafeUninitializedCapacity: count + 8) { buffer, filled in
        while filled < count {
            var word = generator.next()
            memcpy(buffer.baseAddress! + filled, &word, 8)
            filled += 8
        }
        filled = count
    }
}

/// A folder that is removed with this object.
final class Scratch: Sendable {
    let path = NSTemporaryDirectory() + "direct-http-" + UUID().uuidString

    init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(atPath: path) }

    subscript(name: String) -> String { path + "/" + name }

    @discardableResult func write(_ name: String, _ bytes: [UInt8]) throws -> String {
        try Data(bytes).write(to: URL(fileURLWithPath: self[name]))
        return self[name]
    }

    @discardableResult func write(_ name: String, _ text: String) throws -> String { try write(name, text.bytes) }

    func read(_ name: String) throws -> [UInt8] { Array(try Data(contentsOf: URL(fileURLWithPath: self[name]))) }
}

extension [UInt8] {
    /// In a debug build under a sanitizer, `==` on megabytes holds a thread for longer than the servers wait.
    func isSame(as other: [UInt8]) -> Bool { count == other.count && memcmp(self, other, count) == 0 }
}

extension String {
    var bytes: [UInt8] { Array(utf8) }
}

extension Collection<UInt8> {
    var text: String { String(decoding: self, as: UTF8.self) }
}

/// Runs `work` for each number, `width` at a time.
func inParallel(_ count: Int, width: Int = .max, _ work: @escaping @Sendable (Int) async throws -> Void) async throws {
    try await withThrowingTaskGroup(of: Void.self) { group in
        for number in 0..<count {
            if number >= width { try await group.next() }
            group.addTask { try await work(number) }
        }
        for try await _ in group {}
    }
}

/// For a state that announces no change.
func poll(until isMet: () async throws -> Bool) async throws {
    let deadline = Date() + testTimeout
    while try await !isMet() {
        guard Date() < deadline else { throw GaveUp(what: "polling") }
        try await Task.sleep(for: .milliseconds(10))
    }
}

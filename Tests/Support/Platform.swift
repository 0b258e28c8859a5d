import Foundation
import Testing

#if os(Linux)
    let isLinux = true
    typealias SocketKind = __socket_type
    typealias Resource = __rlimit_resource

    private func number(of resource: Resource) -> __rlimit_resource_t { __rlimit_resource_t(resource.rawValue) }
#else
    let isLinux = false
    typealias SocketKind = Int32
    typealias Resource = Int32

    private func number(of resource: Resource) -> Int32 { resource }
#endif

@discardableResult func setLimit(_ resource: Resource, to value: Int, isHard: Bool = false) -> Bool {
    var limit = rlimit()
    getrlimit(number(of: resource), &limit)
    limit.rlim_cur = rlim_t(value)
    if isHard { limit.rlim_max = rlim_t(value) }
    return setrlimit(number(of: resource), &limit) == 0
}

/// The library that `make test-portable` preloads. Nil if Linux's own paths are under test.
let kqueueModel = ProcessInfo.processInfo.environment["KQUEUE_MODEL"]

extension Trait where Self == ConditionTrait {
    static var needsLinux: Self { .enabled(if: isLinux, "needs Linux") }

    /// For what the portable paths do without.
    static var needsLinuxPaths: Self { .enabled(if: isLinux && kqueueModel == nil, "needs Linux's own paths") }

    static var needsLoopbackAddresses: Self {
        .enabled(
            if: (try? TestSocket(boundTo: .loopback(2))) != nil,
            "needs 127.0.0.2 and up, which Scripts/loopback-aliases.sh adds on macOS")
    }
}

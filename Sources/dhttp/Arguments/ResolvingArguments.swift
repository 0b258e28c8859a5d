import DirectHTTP

struct ResolvingArguments: Sendable {
    var usesSystemResolver = true

    func apply(to configuration: inout DirectClient.Configuration, trust: TrustArguments) throws {
        configuration.resolving.usesSystemResolver = usesSystemResolver
    }
}

extension Flag {
    static let resolving = Group(
        title: "Resolving",
        flags: [
            Flag("no-system-dns", nil, "Never ask the system resolver") { $0.resolving.usesSystemResolver = false }
        ])
}

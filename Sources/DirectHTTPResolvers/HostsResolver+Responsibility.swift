extension HostsResolver: BuiltInResolver {
    package var revealsNames: Bool { false }

    package func isResponsible(for host: String) -> Bool { !resolve(host).addresses.isEmpty }
}

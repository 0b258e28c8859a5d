extension HostsResolver: BuiltInResolver {
    package func isResponsible(for host: String) -> Bool { !resolve(host).addresses.isEmpty }
}

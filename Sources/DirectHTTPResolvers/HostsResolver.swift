/// Fixed answers, from a map or a hosts file. Unlike a route, they fall back to the next resolver.
///
///     configuration.resolving.add(try HostsResolver(file: "/etc/hosts"))
public struct HostsResolver: AddressResolver {
    /// Keeps a name that a file repeats without end cheap.
    private static let maxAddresses = 64
    private static let maxNamesInFile = 2_000_000

    private var table: [String: [IPAddress]] = [:]

    /// The resolver's name, which is `hosts`.
    public var name: String { "hosts" }

    /// Makes a resolver from names and their addresses. Letter case and a trailing dot do not matter in a name.
    public init(_ hosts: [String: [IPAddress]]) throws(DirectError) {
        for (name, addresses) in hosts.sorted(by: { $0.key < $1.key }) {
            for address in addresses { try add(address, for: name) }
        }
    }

    /// Reads the file once. Each line is an address and its names, and `#` starts a comment. The limits
    /// are 64 MiB and two million names.
    public init(file path: String) throws(DirectError) {
        let contents: [UInt8]
        do { contents = try File.contents(of: path) } catch {
            throw error.explained(.invalidConfiguration, "read the hosts file \(path.quoted)")
        }
        try self.init(contents: contents, of: "the hosts file \(path.quoted)")
    }

    package init(contents: [UInt8], of source: String) throws(DirectError) {
        func unusable(_ error: DirectError) -> DirectError {
            DirectError(error.code == .fileFailed ? .invalidConfiguration : error.code, "in \(source), \(error.reason)")
        }
        var lines: LineReader
        do { lines = LineReader(try File.decodeText(contents)) } catch { throw unusable(error) }
        while true {
            let line: ArraySlice<UInt8>?
            do { line = try lines.next() } catch { throw unusable(error) }
            guard let line else { return }
            do { try add(line: line.trimming { $0 <= .space }) } catch {
                throw DirectError(
                    .invalidConfiguration, "line \(lines.number) of \(source): \(error.reason)",
                    advice: "Write an address and then its names, with blanks between them.")
            }
        }
    }

    /// Returns the host's addresses, or none if the host is not listed.
    public func resolve(_ host: String) -> ResolverAnswer {
        ResolverAnswer(addresses: DomainName(host).flatMap { table[$0.text] } ?? [])
    }

    private mutating func add(line: ArraySlice<UInt8>) throws(DirectError) {
        let words = String(decoding: line.prefix { !("#" ~= $0) }, as: UTF8.self).split(whereSeparator: \.isWhitespace)
        // An address with a zone, such as fe80::1%lo0, is valid there and cannot be connected to here.
        guard let first = words.first, !(first.contains("%") && first.contains(":")) else { return }
        let address = try IPAddress(String(first))
        for name in words.dropFirst() { try add(address, for: String(name)) }
        guard table.count <= Self.maxNamesInFile else {
            throw DirectError(.invalidConfiguration, "the file has more than the limit of \(Self.maxNamesInFile) names")
        }
    }

    private mutating func add(_ address: IPAddress, for name: String) throws(DirectError) {
        guard let key = DomainName(try Host(name: name).text)?.text else {
            throw DirectError(.invalidConfiguration, "\(name.quoted) is not a host name")
        }
        let known = table[key] ?? []
        if known.count < Self.maxAddresses, !known.contains(address) { table[key] = known + [address] }
    }
}

extension HostsResolver: BuiltInResolver {
    package var revealsNames: Bool { false }

    package func isResponsible(for host: String) -> Bool { !resolve(host).addresses.isEmpty }
}

/// An exact host, or `*.` and a domain for every name below it at any depth.
package struct NamePattern: Sendable, Hashable {
    fileprivate let name: String
    fileprivate let isWildcard: Bool

    /// Letter case, a trailing dot and IDNA are settled as they are in URLs, so that no spelling escapes a rule.
    package init(_ text: String, idna: Host.ToASCII) throws(DirectError) {
        isWildcard = text.hasPrefix("*.")
        let host = try Host(name: String(text.dropFirst(isWildcard ? 2 : 0)), idna: idna)
        guard !host.text.contains("*"), !host.text.hasPrefix("."), !(isWildcard && host.address != nil) else {
            throw DirectError(.invalidConfiguration, "\(text.quoted) is neither a host nor \"*.\" and a domain")
        }
        name = host.bareName
    }
}

extension Host {
    /// A host that a caller wrote on its own, where IPv6 needs no brackets.
    package init(name: String, idna: ToASCII) throws(DirectError) {
        if let address = IPAddress(parsing: name) {
            self.init(address)
            return
        }
        do { try self.init(parsing: ArraySlice(name.utf8), idna: idna) } catch {
            throw DirectError(
                .invalidConfiguration, name.isEmpty ? "a host name is empty" : error.reason, advice: error.advice)
        }
    }
}

/// Values by name. An exact name wins over a pattern, and a longer pattern over a shorter one.
package struct NameMap<Value: Sendable>: Sendable {
    private var exact: [String: Value] = [:]
    private var below: [Substring: Value] = [:]

    package init() {}

    package var isEmpty: Bool { exact.isEmpty && below.isEmpty }

    package subscript(pattern: NamePattern) -> Value? {
        get { pattern.isWildcard ? below[pattern.name[...]] : exact[pattern.name] }
        set { if pattern.isWildcard { below[pattern.name[...]] = newValue } else { exact[pattern.name] = newValue } }
    }

    package func value(for host: Host) -> Value? {
        exact[host.bareName] ?? (host.address == nil ? value(above: host.bareName[...]) : nil)
    }

    /// Makes each value anew from its own and the new value of the next wider pattern.
    package func layered<Other>(_ transform: (Value, _ wider: Other?) -> Other) -> NameMap<Other> {
        var map = NameMap<Other>()
        for (domain, value) in below.sorted(by: { $0.key.utf8.count < $1.key.utf8.count }) {
            map.below[domain] = transform(value, map.value(above: domain))
        }
        for (name, value) in exact { map.exact[name] = transform(value, map.value(above: name[...])) }
        return map
    }

    private func value(above name: Substring) -> Value? {
        var domain = name
        while !below.isEmpty, let dot = domain.utf8.firstIndex(of: UInt8(ascii: ".")) {
            domain = domain[domain.utf8.index(after: dot)...]
            if let value = below[domain] { return value }
        }
        return nil
    }
}

import DirectHTTP

/// A whole command line. Making it reads no file but those of `-K`.
struct Invocation {
    /// One for each part between two `--next`.
    private(set) var parts = [Arguments()]
    /// The flags that are in force in the last part.
    private var given: [String: Flag<Arguments>] = [:]

    init(_ items: [FlagParser.Item]) throws(Failure) {
        for item in items {
            switch item {
            case .operand(let text): parts[parts.count - 1].url.operands.append(text)
            case .setting(let setting) where setting.flag.name == "next": try beginPart()
            case .setting(let setting): try apply(setting)
            }
        }
        try checkConflicts()
        for index in parts.indices { parts[index].global = global }
    }

    var global: GlobalArguments { parts[parts.count - 1].global }

    private mutating func beginPart() throws(Failure) {
        try checkConflicts()
        let last = parts[parts.count - 1]
        guard !last.url.operands.isEmpty else { throw .usage("--next needs a URL before it.") }
        var next = Arguments()
        next.global = last.global
        // In curl these go into a cache that all parts share.
        next.route.fixedNames = last.route.fixedNames
        parts.append(next)
        given = [:]
    }

    private mutating func apply(_ setting: FlagParser.Setting) throws(Failure) {
        let flag = setting.flag
        given[flag.name] = setting.isOn ? flag : nil
        do { try flag.action(&parts[parts.count - 1], setting.value, setting.isOn) } catch let error as BadValue {
            throw .usage("\(setting.source)--\(flag.name) takes \(error.expected).")
        } catch {
            throw .usage("\(setting.source)--\(flag.name): \(error)")
        }
    }

    private func checkConflicts() throws(Failure) {
        for (name, flag) in given.sorted(by: { $0.key < $1.key }) {
            guard let other = flag.conflicts.first(where: given.keys.contains) else { continue }
            throw .usage("--\(name) cannot be given with --\(other).")
        }
    }
}

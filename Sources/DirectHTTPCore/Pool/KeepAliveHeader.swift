extension HeaderFields {
    /// How long the connection can safely stay idle after this response, going by `Keep-Alive: timeout=5, max=100`.
    ///
    /// The server's timer starts before ours, and a request takes time to reach it. So a second is taken off, or half
    /// of a shorter timeout. Servers differ on whether `max` counts the present request, so 1 also ends the connection.
    package var keepAliveTimeout: Interval {
        var timeout = Interval.forever
        table.forEachEntry { kind, name, value in
            guard kind == .hopByHop, name.matches("keep-alive") else { return }
            var rest = value[...]
            while !rest.isEmpty {
                let parameter = rest.prefix { !("," ~= $0 || ";" ~= $0) }
                rest = rest.dropFirst(parameter.count + 1)
                let name = UnsafeRawBufferPointer(rebasing: parameter.prefix { !("=" ~= $0) })
                let digits = parameter.dropFirst(name.count + 1).drop { $0.isBlank || "\"" ~= $0 }.prefix { $0.isDigit }
                guard let number = digits.decimalValue else { continue }
                if name.trimmed.matches("max"), number <= 1 { timeout = .zero }
                if name.trimmed.matches("timeout") {
                    timeout = Swift.min(timeout, number > 1 ? .seconds(number - 1) : .seconds(number).half)
                }
            }
        }
        return timeout
    }
}

import DirectHTTP

/// Standard error, where everything but bodies goes.
enum Terminal {
    enum Style: String {
        case plain = ""
        case error = "31"
        case warning = "33"
        case good = "32"
        case faint = "2"
    }

    static let isInteractive = StandardStream.error.isTerminal

    static var width: Int { width(of: .error) }
    /// Of standard output.
    static var outputWidth: Int { max(40, width(of: .output)) }

    private static func width(of stream: StandardStream) -> Int {
        stream.terminalWidth ?? environment("COLUMNS").flatMap { UInt16($0) }.map { max(1, Int($0)) } ?? 80
    }

    /// Writes one line. It may hold a server's text, so control characters are escaped.
    static func diagnose(_ line: String, style: Style = .plain) {
        let clearProgress = isInteractive ? "\r\u{1B}[K" : ""
        try? Output.error.write(clearProgress + styled(line.printable, style, isTerminal: isInteractive) + "\n")
    }

    static func warn(_ message: String) { diagnose("dhttp: warning: \(message)", style: .warning) }

    /// Replaces the line that the cursor is on.
    static func showStatus(_ line: String) { try? Output.error.write("\r\(line.prefix(width - 1))\u{1B}[K") }

    static func styled(_ text: String, _ style: Style, isTerminal: Bool) -> String {
        guard isTerminal, style != .plain, environment("NO_COLOR") == nil, environment("TERM") != "dumb" else {
            return text
        }
        return "\u{1B}[\(style.rawValue)m\(text)\u{1B}[0m"
    }
}

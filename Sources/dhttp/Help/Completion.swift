/// What a shell offers for a value. It follows from what the help calls the value.
enum Completion: Equatable {
    case nothing
    case words([String])
    case file
    /// Text that names a file only after an `@`.
    case fileAfterAt
    case folder

    init(valueName: String, suggestions: [String] = []) {
        let kinds: [(String, Completion)] = [("@FILE", .fileAfterAt), ("FILE", .file), ("DIR", .folder)]
        self = suggestions.isEmpty ? kinds.first { valueName.contains($0.0) }?.1 ?? .nothing : .words(suggestions)
    }
}

extension Flag {
    /// Nil for a switch.
    var completion: Completion? { valueName.map { Completion(valueName: $0, suggestions: suggestions) } }
}

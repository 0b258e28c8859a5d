extension DirectURL {
    /// Parses an http or https URL, which may be relative if there is a `base`.
    public init(_ text: String, relativeTo base: DirectURL? = nil) throws(DirectError) {
        if let url = DirectURL(canonical: text) {
            self = url
        } else {
            try self.init(parsing: text.utf8, base: base, idna: IDNA.toASCII)
        }
    }
}

extension Host {
    package init(name: String) throws(DirectError) { try self.init(name: name, idna: IDNA.toASCII) }
}

extension NamePattern {
    package init(_ text: String) throws(DirectError) { try self.init(text, idna: IDNA.toASCII) }
}

import DirectHTTPFoundation

// Apple's Foundation has a `Host` too.
import struct DirectHTTPCore.Host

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

extension DirectURL: Codable {
    /// Takes Foundation's URL, which must be http or https.
    public init(_ url: URL) throws(DirectError) { try self.init(url.absoluteString) }

    /// Parses one string.
    public init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        let text = try container.decode(String.self)
        do { try self.init(text) } catch {
            throw DecodingError.dataCorruptedError(in: container, debugDescription: error.reason)
        }
    }

    /// Writes `absoluteString`, with any password in it.
    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(absoluteString)
    }
}

extension DirectRequest {
    /// Makes a request for Foundation's URL.
    public init(method: RequestMethod = .get, url: URL, headerFields: HeaderFields = [:], body: Body? = nil)
        throws(DirectError)
    {
        self.init(method: method, url: try DirectURL(url), headerFields: headerFields, body: body)
    }
}

extension Host {
    package init(name: String) throws(DirectError) { try self.init(name: name, idna: IDNA.toASCII) }
}

extension NamePattern {
    package init(_ text: String) throws(DirectError) { try self.init(text, idna: IDNA.toASCII) }
}

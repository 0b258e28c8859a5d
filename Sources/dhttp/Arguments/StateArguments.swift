import DirectHTTP

struct StateArguments: Sendable {
    var cookies: [String] = []
    var cookieFiles: [String] = []
    var cookieOutput: String?
    var cacheFolder: String?

    func apply(to configuration: inout DirectClient.Configuration, sharing jar: CookieJar?) throws {
        if !cookieFiles.isEmpty || cookieOutput != nil {
            configuration.options.cookieJar = try fill(jar ?? CookieJar())
        }
        configuration.options.cache = try cacheFolder.map { try .disk(directory: $0) }
    }

    func saveCookies(from jar: CookieJar) throws {
        guard let cookieOutput else { return }
        let output = try Output.replacing(cookieOutput, isSecret: true)
        try output.write(jar.fileContents)
        try output.finish()
    }

    /// As in curl, a file that does not exist yet is an empty jar.
    private func fill(_ jar: CookieJar) throws -> CookieJar {
        for path in cookieFiles {
            if path == "-" {
                try jar.load(bytes: Input(path).bytes(limit: NetscapeCookieFile.maxBytes))
            } else if !FileSystem.isMissing(path) {
                try jar.load(file: path)
            }
        }
        return jar
    }
}

extension FlagGroup {
    static let state = Self(
        "State", \.state,
        [
            .value("cookie", "b", as: "NAME=VALUE|FILE", "Send these cookies, or those of a Netscape cookie file") {
                if $1.unicodeScalars.contains("=") { $0.cookies.append($1) } else { $0.cookieFiles.append($1) }
            },
            .value("cookie-jar", "c", as: "FILE", "Save all cookies here at the end") { $0.cookieOutput = $1 },
            .value("cache-dir", as: "DIR", "Cache responses in this folder") { $0.cacheFolder = $1 },
        ])
}

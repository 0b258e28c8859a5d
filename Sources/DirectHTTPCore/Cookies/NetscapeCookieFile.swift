/// The cookie file that curl, wget and browser extensions read and write.
package enum NetscapeCookieFile {
    private static let httpOnlyMark = "#HttpOnly_"
    /// Twice what a jar with the default limits can hold.
    package static let maxBytes = 32 << 20
    private static let longestLine = 1 << 20
    private static let maxCookies = 200_000

    /// A line that is not understood is an error, since saving the jar again would lose it.
    package static func parse(_ contents: [UInt8], idna: Host.ToASCII) throws(DirectError) -> [StoredCookie] {
        var cookies: [StoredCookie] = []
        var lines = LineReader(contents, longest: longestLine)
        while let whole = try lines.next() {
            var line = whole.trimming { $0 <= .space }
            let isHTTPOnly = line.prefix(httpOnlyMark.utf8.count).equalsIgnoringCase(httpOnlyMark)
            if isHTTPOnly { line = line.dropFirst(httpOnlyMark.utf8.count) }
            guard let first = line.first, first != UInt8(ascii: "#") else { continue }
            // A cookie with neither name nor value holds nothing to send or to lose.
            if line.count(where: { $0 == .tab }) == 4, whole.reversed().starts(with: [.tab, .tab]) { continue }
            guard cookies.count < maxCookies else {
                throw DirectError(.fileFailed, "it has more than the limit of \(maxCookies) cookies")
            }
            do {
                cookies.append(try cookie(from: line, idna: idna))
                cookies[cookies.count - 1].isHTTPOnly = isHTTPOnly
            } catch {
                throw DirectError(.fileFailed, "line \(lines.number) is not a Netscape cookie: \(error.reason)")
            }
        }
        return cookies
    }

    /// The errors quote nothing, since any field could be a misplaced secret.
    private static func cookie(from line: ArraySlice<UInt8>, idna: Host.ToASCII) throws(DirectError) -> StoredCookie {
        func problem(_ reason: String) -> DirectError { DirectError(.fileFailed, reason) }
        // Editors turn tabs into spaces.
        let tabbed = line.split(separator: .tab, maxSplits: 7, omittingEmptySubsequences: false)
        let fields = (tabbed.count >= 6 ? tabbed : line.split(maxSplits: 6, whereSeparator: \.isBlank)).map {
            $0.trimming()
        }
        guard fields.count == 6 || fields.count == 7 else {
            let isJSON = line.first?.isOne(of: "[{") == true
            throw problem(
                isJSON ? "it is JSON, so export the cookies again as cookies.txt" : "it does not have seven fields")
        }
        let flags = [fields[1], fields[3]].map {
            $0.equalsIgnoringCase("true") ? true : $0.equalsIgnoringCase("false") ? false : nil
        }
        guard let includesSubdomains = flags[0], let isSecure = flags[1] else {
            throw problem("its second and fourth fields must be TRUE or FALSE")
        }
        // Exporters write fractions of a second, and nothing or -1 for a session cookie.
        let seconds = fields[4].prefix { $0 != UInt8(ascii: ".") }
        let isSession = seconds.isEmpty || seconds.elementsEqual("-1".utf8) || seconds.decimalValue == 0
        guard isSession || seconds.allSatisfy(\.isDigit), fields[4].dropFirst(seconds.count + 1).allSatisfy(\.isDigit)
        else { throw problem("its fifth field is not a Unix time") }
        guard let host = host(in: fields[0], idna: idna) else { throw problem("its first field is not a host") }
        // curl keeps the quotes that a server put around a path, and ignores them.
        let path = fields[2].starts(with: "\"".utf8) ? fields[2].trimming { "\"" ~= $0 } : fields[2]
        let cookie = StoredCookie(
            nameBytes: Array(fields[5]), valueBytes: fields.count == 7 ? Array(fields[6]) : [],
            expiry: isSession ? nil : seconds.decimalValue ?? .max, domain: host.bareName,
            includesSubdomains: includesSubdomains && host.address == nil,
            path: path.isEmpty ? "/" : String(rawBytes: path), isSecure: isSecure)
        guard cookie.isWellFormed, cookie.path.utf8.first == UInt8(ascii: "/") else {
            throw problem("its domain, path, name or value cannot be used")
        }
        return cookie
    }

    /// wget adds a port that is not the scheme's. Cookies do not go by port (RFC 6265, section 8.5).
    private static func host(in field: ArraySlice<UInt8>, idna: Host.ToASCII) -> Host? {
        let name = field.drop { "." ~= $0 }
        if let host = try? Host(name: String(decoding: name, as: UTF8.self), idna: idna) { return host }
        guard let colon = name.lastIndex(of: UInt8(ascii: ":")), name[(colon + 1)...].decimalValue != nil else {
            return nil
        }
        return try? Host(name: String(decoding: name[..<colon], as: UTF8.self), idna: idna)
    }

    package static func write(_ cookies: [StoredCookie]) -> [UInt8] {
        var text = Array("# Netscape HTTP Cookie File\n\n".utf8)
        for cookie in cookies {
            let fields = [
                (cookie.isHTTPOnly ? httpOnlyMark : "") + (cookie.includesSubdomains ? "." : "") + cookie.domain,
                cookie.includesSubdomains ? "TRUE" : "FALSE", cookie.path, cookie.isSecure ? "TRUE" : "FALSE",
                "\(cookie.expiry ?? 0)",
            ]
            text += (fields.map(\.rawBytes) + [cookie.nameBytes, cookie.valueBytes]).joined(separator: [.tab])
            text.append(.lineFeed)
        }
        return text
    }
}

extension HeaderFields {
    /// The `charset` parameter of `Content-Type`, in lower case.
    package var charset: String? {
        guard var rest = rawValues("content-type").last else { return nil }
        while !rest.isEmpty {
            var isQuoted = false
            var name = rest.prefix { byte in
                if "\"" ~= byte { isQuoted.toggle() }
                return isQuoted || byte != UInt8(ascii: ";")
            }
            rest = rest.dropFirst(name.count + 1)
            guard let value = name.removeSuffix(from: "="), name.trimming().equalsIgnoringCase("charset") else {
                continue
            }
            return String(decoding: value.trimming { $0.isOne(of: "\" \t") }, as: UTF8.self).asciiLowercased
        }
        return nil
    }
}

import DirectHTTPCore

#if IDNA
    import CDirectIDN2
#endif

package enum IDNA {
    /// UTS #46 without the transitional mappings, as URLs use it.
    @Sendable package static func toASCII(_ name: String) throws(DirectError) -> String {
        #if IDNA
            // Tables from before Unicode 15.1 map the capital sharp s to "ss", which is another host.
            let name = String(String.UnicodeScalarView(name.unicodeScalars.map { $0 == "ẞ" ? "ß" : $0 }))
            var (result, text) = convert(name, IDN2_NONTRANSITIONAL)
            // libidn2 refuses symbols that UTS #46 allows, except in its transitional mode. That mode differs in
            // nothing else as long as the name has none of the four deviation characters.
            let deviates = name.unicodeScalars.contains { "ßς\u{200C}\u{200D}".unicodeScalars.contains($0) }
            if result == IDN2_DISALLOWED.rawValue, !deviates { (result, text) = convert(name, IDN2_TRANSITIONAL) }
            if let text { return text }
            let reason = String(cString: idn2_strerror(result))
            throw DirectError(.invalidURL, "the host \(name.quoted) is not a valid international name: \(reason)")
        #else
            throw DirectError(
                .invalidURL, "the host \(name.quoted) is not ASCII",
                advice: "Build with the IDNA trait, or write it in Punycode.")
        #endif
    }

    #if IDNA
        private static func convert(_ name: String, _ mode: idn2_flags) -> (result: Int32, text: String?) {
            var output: UnsafeMutablePointer<CChar>?
            defer { idn2_free(output) }
            let result = idn2_to_ascii_8z(name, &output, Int32(IDN2_NFC_INPUT.rawValue | mode.rawValue))
            return (result, result == IDN2_OK.rawValue ? output.map { String(cString: $0) } : nil)
        }
    #endif
}

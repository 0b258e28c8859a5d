import DirectHTTPCore

#if PublicSuffix
    import CDirectPSL
#endif

package enum PublicSuffix {
    #if PublicSuffix
        /// The newer of the system's list and the one built into libpsl. Loaded once and only read afterwards.
        nonisolated(unsafe) private static let list = psl_latest(nil)

        package static let test: StoredCookie.PublicSuffixTest? =
            list == nil
            ? nil
            : { @Sendable domain, host in
                psl_is_public_suffix(list, domain) != 0 || psl_is_cookie_domain_acceptable(list, host, domain) == 0
            }
    #else
        package static let test: StoredCookie.PublicSuffixTest? = nil
    #endif
}

import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation

/// Conversions between OpenSSL's conventions and Swift's.
enum OpenSSL {
    private static let isStarted = OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil) == 1

    /// Comes before any other call. Otherwise OpenSSL frees its locks when the process exits, and a loop that is
    /// still closing the connections of a dropped client crashes on them.
    static func start() { _ = isStarted }

    /// Empties this thread's error queue and returns its first reason, which is the root cause.
    static func takeError() -> (library: Int32, reason: Int32, text: String) {
        let code = ERR_get_error()
        ERR_clear_error()
        return (ERR_GET_LIB(code), ERR_GET_REASON(code), text(ERR_reason_error_string(code)) ?? "unknown error")
    }

    /// Empties the queue too, and returns whether an algorithm could not be fetched.
    static func takeErrorsForMissingCipher() -> Bool {
        var isMissing = false
        while case let code = ERR_get_error(), code != 0 {
            if ERR_GET_LIB(code) == ERR_LIB_EVP, ERR_GET_REASON(code) == direct_ERR_R_UNSUPPORTED { isMissing = true }
        }
        return isMissing
    }

    static func text(_ string: UnsafePointer<CChar>?) -> String? { string.map { String(cString: $0) } }

    /// The bytes that an `i2d` function writes.
    static func encode(_ i2d: (UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>) -> Int32) -> [UInt8] {
        var buffer: UnsafeMutablePointer<UInt8>?
        let count = i2d(&buffer)
        defer { direct_OPENSSL_free(buffer) }
        return count > 0 ? Array(UnsafeBufferPointer(start: buffer, count: Int(count))) : []
    }

    /// The object that a `d2i` function reads from the front of `bytes`, which then holds the rest.
    static func decode(
        _ bytes: inout ArraySlice<UInt8>, _ d2i: (UnsafeMutablePointer<UnsafePointer<UInt8>?>, Int) -> OpaquePointer?
    ) -> OpaquePointer? {
        defer { ERR_clear_error() }
        let (object, used) = bytes.withUnsafeBufferPointer { buffer -> (OpaquePointer?, Int) in
            guard let start = buffer.baseAddress else { return (nil, 0) }
            var cursor: UnsafePointer<UInt8>? = start
            let object = d2i(&cursor, buffer.count)
            return (object, object == nil ? 0 : (cursor ?? start) - start)
        }
        bytes = bytes.dropFirst(used)
        return object
    }

    static func decode(
        _ bytes: [UInt8], _ d2i: (UnsafeMutablePointer<UnsafePointer<UInt8>?>, Int) -> OpaquePointer?
    ) -> OpaquePointer? {
        var rest = bytes[...]
        return decode(&rest, d2i)
    }

    /// Lends a BIO that reads `bytes` in place.
    static func withBIO<Result>(reading bytes: ArraySlice<UInt8>, _ body: (OpaquePointer?) -> Result) -> Result {
        bytes.withUnsafeBytes { buffer in
            // OpenSSL refuses a null address, which an empty buffer may have.
            let source =
                buffer.isEmpty
                ? BIO_new(BIO_s_mem()) : BIO_new_mem_buf(buffer.baseAddress, Int32(clamping: buffer.count))
            defer { BIO_free(source) }
            return body(source)
        }
    }

    static func elements(of stack: OpaquePointer?) -> [OpaquePointer] {
        (0..<max(0, OPENSSL_sk_num(stack))).compactMap { OpaquePointer(OPENSSL_sk_value(stack, $0)) }
    }

    /// Lends a stack of borrowed objects.
    static func withStack<Result>(of objects: [OpaquePointer], _ body: (OpaquePointer?) -> Result) -> Result {
        let stack = OPENSSL_sk_new_null()
        defer { OPENSSL_sk_free(stack) }
        // Swift ends a program that has no memory left, and a stack that lacked a CRL would pass what that revokes.
        for object in objects { precondition(OPENSSL_sk_push(stack, UnsafeRawPointer(object)) > 0, "out of memory") }
        return body(stack)
    }

    static func bytes(of string: direct_ASN1_STRING_pointer?) -> [UInt8] {
        guard let string else { return [] }
        return Array(UnsafeBufferPointer(start: ASN1_STRING_get0_data(string), count: Int(ASN1_STRING_length(string))))
    }

    static func date(_ time: direct_ASN1_STRING_pointer?) -> Date? {
        var parts = tm()
        guard let time, ASN1_TIME_to_tm(time, &parts) == 1 else { return nil }
        let date = CalendarDate(
            year: Int(parts.tm_year) + 1900, month: Int(parts.tm_mon) + 1, day: Int(parts.tm_mday),
            time: (Int(parts.tm_hour), Int(parts.tm_min), Int(parts.tm_sec)))
        return date.unixTime.map { Date(timeIntervalSince1970: Double($0)) }
    }
}

extension Date {
    /// Such as `2030-01-31T12:00:00Z`.
    var utcText: String { formatted(.iso8601) }
}

/// The header names that the client looks for in every message. A name is classified once, when it is added or parsed.
@usableFromInline package enum KnownHeader: UInt8, Sendable, BitwiseCopyable {
    case other, acceptEncoding, authorization, connection, contentEncoding, contentLength, contentType, cookie, expect
    case host, range, setCookie, te, transferEncoding, userAgent
    /// The other names that HTTP/2 forbids, such as `Keep-Alive` and `Upgrade`.
    case hopByHop

    @inlinable package var bit: UInt16 { 1 &<< UInt16(rawValue) }

    package init(_ name: UnsafeRawBufferPointer) {
        self =
            switch name.count {
            case 2 where name.matches("te"): .te
            case 4 where name.matches("host"): .host
            case 5 where name.matches("range"): .range
            case 6 where name.matches("cookie"): .cookie
            case 6 where name.matches("expect"): .expect
            case 7 where name.matches("upgrade"): .hopByHop
            case 10 where name.matches("connection"): .connection
            case 10 where name.matches("set-cookie"): .setCookie
            case 10 where name.matches("user-agent"): .userAgent
            case 10 where name.matches("keep-alive"): .hopByHop
            case 12 where name.matches("content-type"): .contentType
            case 13 where name.matches("authorization"): .authorization
            case 14 where name.matches("content-length"): .contentLength
            case 14 where name.matches("http2-settings"): .hopByHop
            case 15 where name.matches("accept-encoding"): .acceptEncoding
            case 16 where name.matches("content-encoding"): .contentEncoding
            case 16 where name.matches("proxy-connection"): .hopByHop
            case 17 where name.matches("transfer-encoding"): .transferEncoding
            default: .other
            }
    }

    /// Whether a malformed header can be left out. It cannot if any reader might take it to say where the body ends,
    /// or what its bytes mean.
    package static func canDrop(_ text: UnsafeRawBufferPointer) -> Bool {
        let letters = text.filter(\.isLetter).map(\.lowercased)
        return !["contentlength", "transferencoding", "contentencoding", "contentrange"].contains {
            letters.contains($0.utf8)
        }
    }
}

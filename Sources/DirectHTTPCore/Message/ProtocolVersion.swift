/// The version of HTTP that a response came in.
public struct ProtocolVersion: Sendable, Hashable, CustomStringConvertible {
    /// The number before the dot.
    public let major: UInt8
    /// The number after the dot.
    public let minor: UInt8

    /// HTTP/1.0
    public static let http10 = ProtocolVersion(major: 1, minor: 0)
    /// HTTP/1.1
    public static let http11 = ProtocolVersion(major: 1, minor: 1)
    /// HTTP/2
    public static let http2 = ProtocolVersion(major: 2, minor: 0)
    /// HTTP/3
    public static let http3 = ProtocolVersion(major: 3, minor: 0)

    /// As it stands in a status line, such as `HTTP/1.1` or `HTTP/2`.
    public var description: String { major == 1 ? "HTTP/1.\(minor)" : "HTTP/\(major)" }
}

import DirectHTTP

extension DirectRequest.Body {
    private static let maxBufferedBytes = 64 << 20

    /// The file that a flag names. A pipe is read now, so that the body has a length and can be sent again after a
    /// challenge or a redirect. A pipe that is too long for that is streamed once.
    static func bufferingPipe(_ name: String) throws(Failure) -> Self {
        do throws(SystemError) {
            let file = try File(reading: Input.path(for: name))
            guard try file.unreadRange == nil else { return try .rest(of: file) }
            var start: [UInt8] = []
            while start.count <= maxBufferedBytes {
                let piece = try file.read(upTo: 64 << 10)
                guard !piece.isEmpty else { return .bytes(start) }
                start += piece
            }
            return .joined([.bytes(start), try .rest(of: file)])
        } catch { throw .cannotRead(name, because: "\(error)") }
    }
}

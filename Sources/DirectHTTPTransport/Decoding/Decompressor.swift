import DirectHTTPCore

/// Undoes one content coding, as far as the input and the room in the output allow.
protocol Decompressor: AnyObject {
    /// Whether the input so far is a whole stream. Some codings allow another to follow.
    var isAtEnd: Bool { get }

    /// Consumes input and returns the count of bytes written. With no input it yields what it still holds.
    func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) throws(DirectError)
        -> Int
    /// Whether a checksum has shown the stream to be whole, and the next byte of input begins no other.
    func isPastEnd(at byte: UInt8) -> Bool
    /// Makes it as good as new.
    func reset(windowLimit: Int)
}

extension Decompressor {
    func isPastEnd(at _: UInt8) -> Bool { false }
}

#if ISAL
    typealias Gzip = ISALGzip
#else
    typealias Gzip = ZlibGzip
#endif

extension DirectError {
    static var noMemoryForDecoder: DirectError {
        DirectError(.localResourcesExhausted, "there is no memory for a decoder")
    }

    static func corrupt(_ coding: String, _ detail: String) -> DirectError {
        DirectError(.decodingFailed, "the body is not valid \(coding): \(detail)")
    }
}

extension UnsafeRawBufferPointer {
    /// For C interfaces that take a pointer to mutable bytes and only read them.
    var cBytes: UnsafeMutablePointer<UInt8>? {
        UnsafeMutablePointer(mutating: assumingMemoryBound(to: UInt8.self).baseAddress)
    }
}

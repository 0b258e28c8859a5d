import DirectHTTPCore

/// Scratch space that all connections of a loop share, so that an idle one holds none. Nothing stays in it
/// between two callbacks.
struct LoopBuffers {
    static let receiveSize = 256 << 10
    /// Small enough that the plaintext is still in the processor's cache when it is parsed.
    static let decryptSize = 32 << 10

    let received = OutputBuffer(capacity: receiveSize)
    let decrypted = OutputBuffer(capacity: decryptSize + (32 << 10))
    let composed = OutputBuffer(capacity: 16 << 10)
    /// Grows when the loop first reads from a QUIC connection.
    let datagrams = OutputBuffer(capacity: 16)
    let encrypted = OutputBuffer(capacity: 16 << 10)
}

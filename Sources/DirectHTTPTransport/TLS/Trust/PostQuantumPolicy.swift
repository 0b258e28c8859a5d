/// Whether the key exchange is X25519MLKEM768, which a quantum computer is not expected to break.
public struct PostQuantumPolicy: Sendable, Hashable {
    let strictness: Int

    /// It is not offered, which keeps the ClientHello within one packet.
    public static let off = PostQuantumPolicy(strictness: 0)
    /// It is offered if OpenSSL has it, as 3.5 and later do. The default.
    public static let automatic = PostQuantumPolicy(strictness: 1)
    /// Nothing else is offered.
    public static let required = PostQuantumPolicy(strictness: 2)
}

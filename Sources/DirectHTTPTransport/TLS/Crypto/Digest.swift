import CDirectOpenSSL

package enum Digest {
    /// Only for protocols that prescribe them.
    case md5, sha1
    case sha256

    var algorithm: OpaquePointer? {
        switch self {
        case .md5: EVP_md5()
        case .sha1: EVP_sha1()
        case .sha256: EVP_sha256()
        }
    }

    package func hash(_ bytes: some Sequence<UInt8>) -> [UInt8] {
        OpenSSL.start()
        defer { ERR_clear_error() }
        let bytes = Array(bytes)
        var digest = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var count: UInt32 = 0
        EVP_Digest(bytes, bytes.count, &digest, &count, algorithm, nil)
        return Array(digest.prefix(Int(count)))
    }
}

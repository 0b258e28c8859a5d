import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation

/// Judges a stapled OCSP response (RFC 6960, section 3.2): its signer, its subject and its age.
struct StapleCheck {
    private static let clockTolerance = 5.0 * 60
    /// How long a response that names no next update is believed.
    private static let defaultLifetime = 7.0 * 24 * 3600

    /// Verified.
    let chain: [Certificate]
    let now: Date

    /// Returns until when the answer holds.
    func check(_ staple: [UInt8]?, stapling: TrustPolicy.Stapling) throws(DirectError) -> Date {
        let leaf = chain[0]
        guard stapling != .ignored else { return .distantFuture }
        let isRequired = stapling == .required || leaf.mustStaple
        let issuer = chain.count > 1 ? chain[1] : leaf.isSelfIssued ? leaf : nil
        guard let staple, let issuer else {
            guard isRequired else { return .distantFuture }
            if staple != nil { throw invalid("cannot be checked, since the certificate's issuer is not an anchor") }
            let reason = leaf.mustStaple ? "its certificate is marked must-staple" : "the policy requires one"
            throw DirectError(
                .stapleInvalid, "the server stapled no OCSP response, and \(reason)",
                advice: "Turn stapling on at the server.")
        }

        defer { ERR_clear_error() }
        let response = OpenSSL.decode(staple) { d2i_OCSP_RESPONSE(nil, $0, $1) }
        defer { OCSP_RESPONSE_free(response) }
        guard response != nil else { throw invalid("cannot be decoded") }
        let status = OCSP_response_status(response)
        guard status == OCSP_RESPONSE_STATUS_SUCCESSFUL else {
            // Such a response is unsigned and says nothing, so it is as good as none.
            guard isRequired else { return .distantFuture }
            throw invalid("is the responder's error \(OpenSSL.text(OCSP_response_status_str(Int(status))) ?? "")")
        }
        let basic = OCSP_response_get1_basic(response)
        defer { OCSP_BASICRESP_free(basic) }
        guard basic != nil else { throw invalid("cannot be decoded") }
        try checkSigner(of: basic, is: issuer)

        let answers = (0..<OCSP_resp_count(basic)).map { OCSP_resp_get0(basic, $0) }.filter {
            isAbout(leaf, $0, issuer: issuer)
        }
        guard !answers.isEmpty else { throw invalid("is about another certificate") }
        return try answers.map { answer throws(DirectError) in try expiry(of: answer, isRequired: isRequired) }.min()
            ?? now
    }

    /// The store holds the issuer alone, so only it or a responder that it delegated to can pass.
    private func checkSigner(of response: OpaquePointer?, is issuer: Certificate) throws(DirectError) {
        let store = CertificateStore([issuer])
        defer { withExtendedLifetime(store) {} }
        let result = OpenSSL.withStack(of: [issuer.pointer]) {
            OCSP_basic_verify(response, $0, store.pointer, UInt(OCSP_NOEXPLICIT))
        }
        guard result == 1 else {
            throw invalid("is not signed by the certificate's issuer or its responder (\(OpenSSL.takeError().text))")
        }
    }

    /// The responder chooses the hash of the certificate's identifier, so ours is made with the same one.
    private func isAbout(_ leaf: Certificate, _ answer: OpaquePointer?, issuer: Certificate) -> Bool {
        let theirs = OCSP_SINGLERESP_get0_id(answer)
        var algorithm: OpaquePointer?
        guard OCSP_id_get0_info(nil, &algorithm, nil, nil, theirs) == 1, let name = OBJ_nid2sn(OBJ_obj2nid(algorithm)),
            let digest = EVP_get_digestbyname(name), let ours = OCSP_cert_to_id(digest, leaf.pointer, issuer.pointer)
        else { return false }
        defer { OCSP_CERTID_free(ours) }
        return OCSP_id_cmp(ours, theirs) == 0
    }

    private func expiry(of answer: OpaquePointer?, isRequired: Bool) throws(DirectError) -> Date {
        var revoked: direct_ASN1_STRING_mutable_pointer?
        var thisUpdate = revoked
        var nextUpdate = revoked
        let status = OCSP_single_get0_status(answer, nil, &revoked, &thisUpdate, &nextUpdate)
        guard status != V_OCSP_CERTSTATUS_REVOKED else {
            throw DirectError(
                .certificateRevoked,
                "the stapled OCSP response says that the certificate was revoked at "
                    + (OpenSSL.date(revoked)?.utcText ?? "an unknown time"),
                advice: "The server needs a new certificate.", underlyingError: RevokedByStaple())
        }
        guard status == V_OCSP_CERTSTATUS_GOOD else {
            throw invalid("says that the responder does not know the certificate")
        }
        guard let issued = OpenSSL.date(thisUpdate), issued <= now + Self.clockTolerance else {
            throw invalid("is dated in the future")
        }
        let expiry = nextUpdate == nil ? issued + Self.defaultLifetime : OpenSSL.date(nextUpdate) ?? .distantPast
        guard expiry >= issued, now <= expiry + Self.clockTolerance else {
            // A server could as well have sent no staple, so refusing would protect nobody.
            guard isRequired else { return .distantFuture }
            throw invalid("went stale at \(expiry.utcText)")
        }
        return expiry
    }

    private func invalid(_ predicate: String) -> DirectError {
        DirectError(
            .stapleInvalid, "the stapled OCSP response \(predicate)", advice: "The server must staple a current one.")
    }
}

/// Tells this source of a revocation from a revocation list, for which curl has another exit code.
package struct RevokedByStaple: Error {}
